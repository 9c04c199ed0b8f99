"""Work on Redis that is prepared first and sent later, so that several parts' work can share a round trip."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from longline.router.redis.database import Call, Database

T = TypeVar("T")


class Errand(Generic[T]):
    """Its calls are for scripts that a full Redis takes. `conclude` is given the results of each."""

    def __init__(self, database: Database, calls: list[Call], conclude: Callable[[list[list[Any]]], T]) -> None:
        self.database, self.calls, self._conclude = database, calls, conclude
        self.results: list[list[Any]] | None = None

    def finish(self) -> T:
        """Sends the calls, unless `send_together` has."""
        return self._conclude(self.database.run_in_order(self.calls) if self.results is None else self.results)


def send_together(*errands: Errand[Any]) -> None:
    """Redis runs their calls in this order. None is concluded yet."""
    results = errands[0].database.run_in_order([call for errand in errands for call in errand.calls])
    for errand in errands:
        errand.results, results = results[: len(errand.calls)], results[len(errand.calls) :]
