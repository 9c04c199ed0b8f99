"""Targets for atheris, outside CI. Each has `SEEDS`, and a `check` that must pass for any bytes."""

TARGETS = ("amqp", "mqtt", "tcp", "websocket", "websocket_stream")
