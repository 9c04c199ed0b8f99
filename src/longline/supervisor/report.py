"""How a tier tells `longline up` why it cannot start, so that the reason is shown once, however many tiers share it."""

import os

DESCRIPTOR = "_LONGLINE_REPORT"


def is_supervised() -> bool:
    return DESCRIPTOR in os.environ


def send(reason: str) -> bool:
    """False if nobody is there to hear it."""
    if is_supervised():
        os.write(int(os.environ[DESCRIPTOR]), reason.encode(errors="replace"))
    return is_supervised()
