"""The operator's console: static files that use the HTTP API from a browser."""
