"""The one queue engine: behind MQTT's sessions and shared subscriptions, work queues over HTTP, and AMQP."""
