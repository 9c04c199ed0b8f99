"""What a token's claims allow. The reserved channels have rules of their own, which are not here."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from longline.common import jsonio, names
from longline.common.errors import BadRequest, Unauthorized, quoted

_ANYONE = "*"

# No channel has no level, or the empty name, so each of these pairs matches the same channels.
_SPELLED_OUT = {"#": "+/#", "/#": "/+/#"}


@dataclass(frozen=True)
class Grants:
    subscribe: tuple[str, ...] = ()
    publish: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    dm: tuple[str, ...] = ()

    @staticmethod
    def from_claims(claims: Mapping[str, object]) -> "Grants":
        return Grants(
            subscribe=_claim(claims, "subscribe", names.channel_filter),
            publish=_claim(claims, "publish", names.channel_filter),
            deny=_claim(claims, "deny", names.channel_filter),
            dm=_claim(claims, "dm", names.user_id),
        )

    @cached_property
    def encoded(self) -> bytes:
        """The same bytes for the same claims, in whatever order they were listed."""
        return jsonio.dump([self.subscribe, self.publish, self.deny, self.dm])

    @staticmethod
    @lru_cache(maxsize=8192)
    def decode(encoded: bytes) -> "Grants":
        return Grants(*map(tuple, jsonio.load(encoded)))

    def may_subscribe(self, name_or_filter: str) -> bool:
        """A filter that is only partly denied is allowed: Entry applies `deny` to each delivery."""
        if not names.is_filter(name_or_filter):
            return self._readable.match(name_or_filter) and not self._denied.match(name_or_filter)
        return _any_covers(self.subscribe, name_or_filter) and not _any_covers(self.deny, name_or_filter)

    def may_publish(self, name: str) -> bool:
        return self._writable.match(name) and not (self.deny and self._denied.match(name))

    def may_dm(self, user: str) -> bool:
        return _ANYONE in self.dm or user in self.dm

    @cached_property
    def _readable(self) -> "_Filters":
        return _Filters(self.subscribe)

    @cached_property
    def _writable(self) -> "_Filters":
        return _Filters(self.publish)

    @cached_property
    def _denied(self) -> "_Filters":
        return _Filters(self.deny)


def _claim(claims: Mapping[str, object], name: str, checked: Callable[[object, str], str]) -> tuple[str, ...]:
    value = claims.get(name)
    if value is None:
        return ()
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        raise Unauthorized(f"the token's {name} claim must be a list, not {quoted(value)}")
    try:
        return tuple(sorted({checked(item, "an item") for item in items}))
    except BadRequest as error:
        raise Unauthorized(f"in the token's {name} claim, {error}") from None


class _Filters:
    """Filters, sorted by the cheapest way to match them.

    Grants often differ for each user (`users/alice/#`), and compiling a pattern costs more than
    the rest of a login. So only filters with a `+` get one.
    """

    __slots__ = ("_everything", "_names", "_pattern", "_prefixes")

    def __init__(self, filters: tuple[str, ...]) -> None:
        plain = [each for each in filters if "+" not in each and each != "#"]
        patterns = [_as_pattern(each) for each in filters if "+" in each]
        self._everything = "#" in filters
        self._names = frozenset(each.removesuffix("/#") for each in plain)
        self._prefixes = tuple(each.removesuffix("#") for each in plain if each.endswith("#"))
        self._pattern = re.compile("|".join(patterns), re.DOTALL) if patterns else None

    def match(self, name: str) -> bool:
        return (
            (self._everything and name[0] != "$")
            or name in self._names
            or name.startswith(self._prefixes)
            or (self._pattern is not None and self._pattern.fullmatch(name) is not None)
        )


def _as_pattern(channel_filter: str) -> str:
    # A level can end only at a slash, so there is one way to match, and backtracking is linear.
    levels = channel_filter.removesuffix("/#").split("/")
    pattern = "/".join("[^/]*" if level == "+" else re.escape(level) for level in levels)
    return (r"(?!\$)" if levels[0] == "+" else "") + pattern + ("(?:/.*)?" if channel_filter.endswith("#") else "")


def _any_covers(filters: Iterable[str], requested: str) -> bool:
    levels = _SPELLED_OUT.get(requested, requested).split("/")
    return any(_covers(each.split("/"), levels) for each in filters)


def _covers(wide: list[str], narrow: list[str]) -> bool:
    """Whether every channel that `narrow` matches is matched by `wide`."""
    if wide[0] in ("+", "#") and narrow[0].startswith("$"):
        return False
    for depth, level in enumerate(wide):
        if level == "#":
            return True
        if depth == len(narrow) or narrow[depth] == "#" or level not in ("+", narrow[depth]):
            return False
    return len(wide) == len(narrow)
