"""The HTTP API for the application's backend. Each `*_routes` module holds a group of routes."""
