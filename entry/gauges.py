"""Entry's metrics."""

from prometheus_client import Counter, Gauge

CONNECTIONS = Gauge("longline_connections", "Connections that are logged in.")
SOCKETS = Gauge("longline_sockets", "Client sockets, also those that have not logged in or are closing.")
USERS = Gauge("longline_users", "Users with a connection to this Entry.")
CHANNELS = Gauge("longline_channels", "Channels, inboxes and filters that this Entry follows.")
REQUEST_BYTES = Gauge("longline_request_queue_bytes", "Requests that wait for Logic.")
SEND_BYTES = Gauge("longline_send_queue_bytes", "Output that waits for slow clients.")

REQUESTS = Counter("longline_requests", "Client requests handed to Logic.")
DELIVERIES = Counter("longline_deliveries", "Messages queued for clients.")
GAPS = Counter("longline_gaps", "Gap events sent to clients.", ["reason"])
CLOSES = Counter("longline_closes", "Connections closed.", ["reason"])
LOGIC_FAILURES = Counter("longline_logic_failures", "Calls to Logic that failed and were tried again or given up.")
