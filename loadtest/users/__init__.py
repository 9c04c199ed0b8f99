"""The locust users: `api` is the base of all, `connected` keeps a connection, and `client` and `mqtt` speak on one."""
