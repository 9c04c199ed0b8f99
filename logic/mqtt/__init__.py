"""What MQTT keeps beside the logs and queues: retained messages, sessions' wills, and `$SYS`."""
