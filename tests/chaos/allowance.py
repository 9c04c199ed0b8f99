"""Hands messages out to senders, so that the traffic lasts as long as the faults do."""

import threading


class Allowance:
    def __init__(self):
        self._changed = threading.Condition()
        self._left = 0
        self._closed = False
        self.granted = self.used = 0

    def grant(self, count):
        with self._changed:
            self.granted += count
            self._left += count
            self._changed.notify_all()

    def take(self, most):
        """Wait for leave to send up to this many. 0 means that the run is over."""
        with self._changed:
            self._changed.wait_for(lambda: self._left or self._closed)
            taken = 0 if self._closed else min(most, self._left)
            self._left -= taken
            return taken

    def settle(self, taken, acknowledged):
        """Only acknowledged messages count. Others are sent in place of the rest."""
        with self._changed:
            self.used += acknowledged
            self._left += taken - acknowledged
            self._changed.notify_all()

    def wait_for_use(self, count, patience):
        """Returns False once nothing has been acknowledged for `patience` seconds."""
        with self._changed:
            while (before := self.used) < count:
                if not self._changed.wait_for(lambda: self.used > before, patience):
                    return False
        return True

    def close(self):
        with self._changed:
            self._closed = True
            self._changed.notify_all()
