"""What AMQP adds to the queues: exchanges and their bindings, and the bridge to channels, inboxes and events."""
