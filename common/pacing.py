"""When jobs run: a large one a slice at a time, so that others are answered in between, and recurring ones together."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

import gevent
from gevent.lock import Semaphore

T = TypeVar("T")

_SLICE_SECONDS = 0.005
# Only a timer makes the loop look at its sockets. This one is over before the loop can wait for it.
_INSTANT = 1e-9

_is_urgent = ContextVar("is_urgent", default=False)
_next_turn = Semaphore()

is_urgent = _is_urgent.get


@contextlib.contextmanager
def urgently() -> Iterator[None]:
    """For a lane's batch. Many clients wait for it, so it never gives way, and must be short for that reason."""
    token = _is_urgent.set(True)
    try:
        yield
    finally:
        _is_urgent.reset(token)


def give_way() -> None:
    """However many large jobs there are, only one goes on in each turn of the loop."""
    if not is_urgent():
        with _next_turn:
            gevent.sleep(_INSTANT)


def until_beat(seconds: float) -> float:
    """The wait of a job that looks for work this often.

    Waking up costs an idle process several times what the look does, so all such jobs of a machine keep one beat.
    """
    left = seconds - time.monotonic() % seconds
    return left if left > seconds / 20 else left + seconds


def paced(things: Iterable[T]) -> Iterator[T]:
    """The same things. Whoever loops over them gives way every few milliseconds."""
    deadline = time.monotonic() + _SLICE_SECONDS
    for thing in things:
        yield thing
        if time.monotonic() > deadline:
            give_way()
            deadline = time.monotonic() + _SLICE_SECONDS


def slices(
    things: Iterable[T], most: int, size_of: Callable[[T], int] = lambda _: 0, most_bytes: int = 0
) -> Iterator[list[T]]:
    """Runs of at most `most` things and `most_bytes` bytes. A thing that is larger than that stands alone."""
    run: list[T] = []
    total = 0
    for thing in things:
        size = size_of(thing)
        if run and (len(run) == most or total + size > most_bytes):
            yield run
            run, total = [], 0
        run.append(thing)
        total += size
    if run:
        yield run
