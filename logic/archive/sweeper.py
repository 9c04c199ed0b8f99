"""Deleting from the archive what has been trimmed, consumed or erased. Only Redis knows what that is."""

import contextlib
import time
from collections.abc import Sequence

import gevent

from longline.common.errors import Unavailable
from longline.common.pacing import until_beat
from longline.logic.archive.client import Archive
from longline.logic.archive.mover import Pace, Visitor
from longline.logic.archive.pairing import Pairing
from longline.logic.archive.tables import schema, sweeping

_OWNERS_A_ROUND = 200


def keep_sweeping(archive: Archive, pairing: Pairing, visitors: Sequence[Visitor], pace: Pace) -> None:
    scrub_at = 0.0
    while True:
        is_idle = True
        with contextlib.suppress(Unavailable):
            if archive.is_failing and pairing.is_sound():
                archive.call("write", schema.probe)
        with contextlib.suppress(Unavailable):
            due, claimed_until = archive.call("tidy", sweeping.due_owners, _OWNERS_A_ROUND)
            if due:
                findings = [
                    kept
                    for visitor in visitors
                    for kept in visitor.survey([owner for owner in due if owner.kind == visitor.kind])
                ]
                # After the survey: in a Redis that was emptied just before it, everything looks gone.
                if pairing.is_sound():
                    archive.call("tidy", sweeping.sweep, findings, claimed_until, pace.grace_ms)
                    is_idle = False
            if time.monotonic() > scrub_at:
                scrub_at = time.monotonic() + pace.seconds
                archive.call("tidy", sweeping.scrub)
        gevent.sleep(until_beat(pace.seconds * 2) if is_idle else 0.01)
