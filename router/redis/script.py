"""Lua scripts that handle a list of items, each with its own keys.

One server runs a whole list in one call. A Cluster gets a call for each item, since only an item's
own keys are sure to share a slot.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from longline.router.redis.server import Command

Item = tuple[tuple[str, ...], Command]


class Script:
    def __init__(self, path: Path, *libraries: Path) -> None:
        # The first line holds the script's flags, and must stay first.
        flags, _, body = path.read_text("utf-8").partition("\n")
        shared = (library.read_text("utf-8") for library in (Path(__file__).with_name("items.lua"), *libraries))
        self.source = "\n".join((flags, *shared, body))
        # One that reads only its keys is not sent a count for each.
        self._takes_items = "each_item(" in body
        self._sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def command(self, items: Sequence[Item], shared: Command) -> Command:
        keys: list[str] = []
        arguments: list[str | bytes | int | float] = [len(items), len(shared), *shared]
        for item_keys, item_arguments in items:
            keys += item_keys
            if self._takes_items:
                arguments.append(len(item_arguments))
                arguments += item_arguments
        return ("EVALSHA", self._sha, len(keys), *keys, *arguments)

    def in_full(self, command: Command) -> Command:
        """The same call, for a server that has not seen the script."""
        return ("EVAL", self.source, *command[2:])
