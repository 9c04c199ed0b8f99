"""Targets for atheris, outside CI. Each has `SEEDS`, and a `check` that must pass for any bytes."""

TARGETS = ("mqtt", "tcp", "websocket", "websocket_stream")
