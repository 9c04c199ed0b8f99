"""gevent's event loop, used directly: an idle connection has a watcher, and no greenlet."""

from collections.abc import Callable
from typing import Any, Protocol

import gevent

from longline.common.pacing import until_beat

READABLE, WRITABLE = 1, 2

_loop: Any = gevent.get_hub().loop


class Watcher(Protocol):
    def start(self, callback: Callable[..., object], *arguments: object) -> None: ...

    def stop(self) -> None: ...

    def close(self) -> None: ...


watch: Callable[[int, int], Watcher] = _loop.io
soon: Callable[..., object] = _loop.run_callback


def later(seconds: float, callback: Callable[..., object], *arguments: object) -> None:
    """The callback runs in the loop, and must not block."""
    timer = _loop.timer(seconds)

    def fire() -> None:
        timer.close()
        callback(*arguments)

    timer.start(fire, update=True)


def await_lull(most_seconds: float) -> None:
    """Returns once a turn of the loop has found nothing to do."""
    with gevent.Timeout(most_seconds, False):
        gevent.idle()


def every(seconds: float, callback: Callable[[], object]) -> None:
    _loop.timer(until_beat(seconds), seconds).start(callback, update=True)
