"""Makes a blocking or an asyncio method of a function that only describes a request.

So each request has one signature and one docstring, and the two kinds of client cannot drift apart.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def documented_as(describe: Callable[..., Any], method: F) -> F:
    """Give `help()` and `mock.create_autospec` the real parameters."""
    self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    parameters = inspect.signature(describe).parameters.values()
    method.__dict__["__signature__"] = inspect.Signature([self, *parameters])
    method.__name__ = method.__qualname__ = describe.__name__
    method.__doc__ = describe.__doc__
    return method
