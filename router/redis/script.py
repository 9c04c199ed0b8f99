"""Lua scripts that handle a list of jobs, each with its own keys and arguments.

One server runs many jobs in one call. A Cluster gets a call for each job, since only a job's own keys are sure to
share a slot.
"""

import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Final, Generic

from typing_extensions import TypeVar

from longline.common.pacing import slices
from longline.router.redis.records import Arguments, Result
from longline.router.redis.server import Command

# Its keys, and its arguments: plain values, or the record that its script takes.
Job = tuple[tuple[str, ...], tuple[Any, ...]]
R = TypeVar("R", covariant=True, default=Any)

# Lua copies and hashes every byte of its arguments.
CALL_BYTES: Final = 1024 * 1024
_CALL_ARGUMENTS: Final = 4000
_ROWS_A_JOB: Final = 500
# hiredis takes longer to write a number than to copy it.
_COUNTS: Final = [b"%d" % count for count in range(32)]
_MAY_GROW: Final = "#!lua"
_MAY_RUN_WHEN_FULL: Final = "#!lua flags=allow-oom"
_PRELUDE, _NO_RECORDS = files("longline.router.redis") / "jobs.lua", "nil, nil, nil"


class Script(Generic[R]):
    def __init__(
        self,
        path: Path,
        *libraries: Path | str,
        shares: type | None = None,
        takes: type | None = None,
        gives: type[R] | None = None,
        jobs_a_call: int = 500,
        bulky: bool = False,
        keys_only: bool = False,
    ) -> None:
        """`shares`, `takes` and `gives` are the records of its shared arguments, and of a job's arguments and result.

        A `bulky` script can return much for a small argument. One that is `keys_only` does without `each_job`.
        """
        self.name, self.jobs_a_call, self.bulky, self._keys_only = path.name, jobs_a_call, bulky, keys_only
        self._shares, self._takes = [Arguments(each) if each else None for each in (shares, takes)]
        self._gives = Result(gives) if gives else None
        functions = ", ".join(each.lua if each else "nil" for each in (self._shares, self._takes, self._gives))
        prelude = _PRELUDE.read_text("utf-8").replace(_NO_RECORDS, functions)
        # The first line holds the script's flags, and must stay first.
        flags, _, body = path.read_text("utf-8").partition("\n")
        rest = "\n".join(
            (prelude, *[each if isinstance(each, str) else each.read_text("utf-8") for each in libraries], body)
        )
        self._sources: dict[str, str] = {}
        self._sha = self._add(f"{flags}\n{rest}")
        self.may_grow = flags == _MAY_GROW
        self._sha_when_full = self._add(f"{_MAY_RUN_WHEN_FULL}\n{rest}") if self.may_grow else self._sha

    def pack(self, jobs: Sequence[Job], shared: tuple[Any, ...]) -> tuple[Sequence[Job], Command]:
        if takes := self._takes:
            jobs = [(keys, takes.pack(record)) for keys, record in jobs]
        return jobs, self._shares.pack(shared) if self._shares else shared

    def unpack(self, results: list[Any]) -> list[R]:
        return list(map(self._gives.unpack, results)) if self._gives else results

    def command(self, jobs: Sequence[Job], shared: Command, spare: int, even_when_full: bool) -> Command:
        keys: list[str] = []
        arguments: list[str | bytes | int | float] = [len(jobs), spare, len(shared), *shared]
        for job_keys, job_arguments in jobs:
            keys += job_keys
            if not self._keys_only:
                count = len(job_arguments)
                arguments.append(_COUNTS[count] if count < len(_COUNTS) else count)
                arguments += job_arguments
        width = len(jobs[0][0])
        if not self._keys_only and keys[width - 1 :: width].count(keys[-1]) == len(jobs):
            del keys[width - 1 : -1 : width]
        return ("EVALSHA", self._sha_when_full if even_when_full else self._sha, len(keys), *keys, *arguments)

    def in_full(self, command: Command) -> Command:
        """The same call, for a server that has not seen the script."""
        return ("EVAL", self._sources[str(command[1])], *command[2:])

    def _add(self, source: str) -> str:
        sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
        self._sources[sha] = source
        return sha


def size_of(values: Command) -> int:
    size = 0
    for value in values:
        if isinstance(value, (bytes, str)):
            size += len(value)
    return size


def first_that_fit(jobs: Sequence[Job]) -> Sequence[Job]:
    """As many as one call may take, and at least one."""
    size = count = 0
    for position, (_, arguments) in enumerate(jobs):
        if arguments:
            size += size_of(arguments)
            count += len(arguments)
            if position and (size > CALL_BYTES or count > _CALL_ARGUMENTS):
                return jobs[:position]
    return jobs


def as_jobs(keys: tuple[str, ...], rows: Iterable[Command]) -> list[Job]:
    """For a script that takes any number of rows about the same keys, one row after the other."""
    rows = list(rows)
    flat = tuple([value for row in rows for value in row])
    if len(rows) <= _ROWS_A_JOB and size_of(flat) <= CALL_BYTES:
        return [(keys, flat)] if rows else []
    return [
        (keys, tuple([value for row in run for value in row])) for run in slices(rows, _ROWS_A_JOB, size_of, CALL_BYTES)
    ]
