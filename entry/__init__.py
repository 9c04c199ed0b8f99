"""Entry holds the connections, and hands their requests to Logic."""
