"""The settings of the `small_gateway` fixture."""

KEPT = 5
MAX_BYTES = 1000
MAX_SUBSCRIPTIONS = 3
RATE = 50

EVERY_NODE = {
    "inbox_max": KEPT,
    "channel_max": KEPT,
    "max_message_bytes": MAX_BYTES,
    "max_subscriptions": MAX_SUBSCRIPTIONS,
    "retention": {
        "latest/long/#": {"max": 50},
        "latest/#": {"max": 1},
        "brief/#": {"seconds": 0.2},
        "light/#": {"bytes": 2500},
    },
}

# The third Entry, and what sets it apart.
IMPATIENT = 2
IMPATIENT_NODE = {"heartbeat_seconds": 1.5, "login_seconds": 3, "rate_limit": RATE}
