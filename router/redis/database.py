"""Runs commands and scripts wherever their keys are, and rides out short failures.

A command whose reply is lost is sent again, so everything that goes through here is idempotent.

However much a caller asks for, Redis is sent one *round* at a time, of bounded count and bytes. Other clients are
served between two rounds, so a caller must not count on its jobs being done in one step.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

import gevent
import redis
from gevent.lock import Semaphore
from prometheus_client import Counter
from redis import exceptions

from longline.common import pacing
from longline.common.errors import Unavailable
from longline.common.logs import Seldom, log
from longline.router.redis import topology
from longline.router.redis.gauges import RedisGauges, note_refusal
from longline.router.redis.script import CALL_BYTES, Job, R, Script, first_that_fit, size_of
from longline.router.redis.server import Command, Server

# What all the jobs of a script have in common: plain values, or the record that it shares.
Shared = tuple[Any, ...]

_COMMANDS_A_ROUND = 1000
# See jobs.lua.
_SPARE_EFFORT = 8000
# On a Cluster each job is a call of its own, which cannot know how much the others have done.
_BULKY_CALLS_A_ROUND = 16
# Apart from the lanes', only so many rounds that are bulky or have many jobs are under way at once.
_LARGE_ROUNDS, _MANY_JOBS = 2, 100
_MAX_PIPELINES = 128
_RETRY_SECONDS = 0.05
_NOT_NOW = (exceptions.TryAgainError, exceptions.ClusterDownError)

FULL_WARNING = "Redis is full, so it can be read but takes no new messages"
FULL_REMEDY = "delete some data, or raise maxmemory, which for the private Redis is redis_max_bytes"

_FAILURES = Counter("longline_redis_failures", "Calls to Redis that ended as unavailable.")


_even_when_full = ContextVar("even_when_full", default=False)
# Within `as_one_write`: whether anything has been written yet.
_has_begun: ContextVar[list[bool] | None] = ContextVar("has_begun", default=None)
is_for_freeing = _even_when_full.get


class RedisFull(Unavailable):
    """Unlike after other failures, nothing has been written, unless it came `midway` through the caller's jobs."""

    midway = False

    def __str__(self) -> str:
        return f"Redis is out of memory: {FULL_REMEDY}"


@contextlib.contextmanager
def even_when_full() -> Iterator[None]:
    """Within this, a full Redis runs any script. It is for work that frees more memory than it takes."""
    token = _even_when_full.set(True)
    try:
        yield
    finally:
        _even_when_full.reset(token)


@contextlib.contextmanager
def as_one_write() -> Iterator[None]:
    """For the steps of one bounded write. Once one is done, a server that has filled meanwhile takes the rest too.

    A Cluster does not, or its other masters would let a full one grow for ever. There the error says `midway`.
    """
    token = _has_begun.set(_has_begun.get() or [False])
    try:
        yield
    finally:
        _has_begun.reset(token)


class Bar(NamedTuple):
    """Keeps every command from Redis, but for the script that can tell when to lift it."""

    reason: str
    but_for: Script


class Call(NamedTuple):
    """If it `tells_changes`, its results say what it has changed, which a second run would not."""

    script: Script
    jobs: Sequence[Job]
    shared: Shared = ()
    tells_changes: bool = False


class _Step:
    """One command on its way to an answer."""

    __slots__ = ("command", "done", "key", "redirect", "reply", "script", "tries")

    def __init__(self, key: str, command: Command, script: Script | None = None) -> None:
        self.key, self.command, self.script = key, command, script
        self.redirect: tuple[Server, bool] | None = None
        self.reply: Any = None
        self.done = False
        self.tries = 0


class Database:
    def __init__(
        self, url: str, replicas: int | Literal["auto"], patience: float, on_interruption: Callable[[], None]
    ) -> None:
        """`on_interruption` is called whenever Redis may come back as an older copy of itself."""
        self.topology = topology.from_url(url, patience)
        self.on_interruption = on_interruption
        self._replicas, self._patience = replicas, patience
        self._failing_since: float | None = None
        self._pipelines = Semaphore(_MAX_PIPELINES)
        self._large_rounds = Semaphore(_LARGE_ROUNDS)
        self._discovery = Semaphore()
        self.barred: Bar | None = None
        self._gauges = RedisGauges()
        self._full = Seldom(FULL_WARNING)

    @property
    def failing(self) -> bool:
        return self._failing_since is not None

    @property
    def counts_replicas(self) -> bool:
        return self._replicas == "auto"

    @property
    def busy(self) -> bool:
        """Whether any command is on its way."""
        return self._pipelines.counter < _MAX_PIPELINES

    def ask(self, name: str, key: str, *arguments: str | bytes | int) -> Any:
        return self.ask_each([(name, key, *arguments)])[0]

    def ask_each(self, commands: Sequence[Command], *, durable: bool = False) -> list[Any]:
        """Commands whose first argument is their key."""
        replies = []
        for share in pacing.slices(commands, _COMMANDS_A_ROUND, size_of, CALL_BYTES):
            steps = [_Step(str(command[1]), command) for command in share]
            self._complete(steps, durable, is_large=len(steps) > _MANY_JOBS)
            replies += [step.reply for step in steps]
        return replies

    def run(self, script: Script[R], jobs: Sequence[Job], shared: Shared = (), *, durable: bool = False) -> list[R]:
        """One result for each job. With `durable`, returns only once the replicas have the writes too."""
        return list(self.stream(script, jobs, shared, durable=durable))

    def run_and_ask(self, script: Script, jobs: Sequence[Job], commands: Sequence[Command]) -> list[Any]:
        """As `run`, with the replies to some plain commands at the end. They go along with the first round."""
        if not jobs:
            return self.ask_each(commands)
        others = [_Step(str(command[1]), command) for command in commands]
        results = list(self._rounds(script, jobs, (), False, others))
        results += [step.reply for step in others]
        return results

    def run_in_order(self, calls: Sequence[Call]) -> list[list[Any]]:
        """As `run` for one after the other, for scripts that a full Redis takes.

        If all are small, one server gets them in one round, and flushes once. Where one then stops early, or has to be
        sent again, those after it have run too soon, and are run again. One that `tells_changes` is not run again just
        because a restarted server has had to be sent the script before it.
        """
        steps = [] if self.topology.sharded else _whole_steps([call for call in calls if call.jobs])
        self._complete(steps, False, is_large=False)
        results, is_in_order, tries = [], bool(steps), 0
        for call in calls:
            replies: list[Any] = []
            if call.jobs and is_in_order:
                step = steps.pop(0)
                if step.tries >= tries or call.tells_changes:
                    replies, tries = step.reply, max(tries, step.tries)
                is_in_order = len(replies) == len(call.jobs)
            results.append(self._finish(call, replies))
        return results

    def _finish(self, call: Call, replies: list[Any]) -> list[Any]:
        results, rest = call.script.unpack(replies), call.jobs[len(replies) :]
        return results + self.run(call.script, rest, call.shared) if rest else results

    def stream(
        self, script: Script[R], jobs: Sequence[Job], shared: Shared = (), *, durable: bool = False
    ) -> Iterator[R]:
        """As `run`, but a round is sent only when its first result is asked for."""
        return self._rounds(script, jobs, shared, durable, [])

    def _rounds(
        self, script: Script[R], jobs: Sequence[Job], shared: Shared, durable: bool, others: list[_Step]
    ) -> Iterator[R]:
        jobs, shared = script.pack(jobs, shared)
        sharded = self.topology.sharded
        most = _BULKY_CALLS_A_ROUND if sharded and script.bulky else script.jobs_a_call
        done, count, spare = 0, most, _SPARE_EFFORT
        has_begun = _has_begun.get() or [False]
        while done < len(jobs):
            is_let_in = _even_when_full.get() or (has_begun[0] and not sharded)
            share = first_that_fit(jobs[done : done + count])
            groups = [[job] for job in share] if sharded else [share]
            calls = [
                _Step(group[0][0][0], script.command(group, shared, spare // len(groups), is_let_in), script)
                for group in groups
            ]
            is_large = script.bulky or len(share) > _MANY_JOBS or size_of(share[0][1]) > CALL_BYTES // 4
            try:
                self._complete(calls + others, durable, is_large=is_large)
            except RedisFull as error:
                error.midway = has_begun[0] or any(call.done for call in calls)
                raise
            has_begun[0] = has_begun[0] or script.may_grow
            results = [result for call in calls for result in call.reply] if sharded else calls[0].reply
            yield from script.unpack(results)
            done, others = done + len(results), []
            # A script that stopped early would only be sent the same jobs in vain.
            count = min(most, 2 * len(results))
            spare = 0 if pacing.is_urgent() else spare

    def scan_hash(self, key: str, size: int) -> Iterator[list[tuple[bytes, bytes]]]:
        """The fields and values of a hash, about `size` at a time."""
        cursor = b"0"
        while True:
            cursor, flat = self.ask("HSCAN", key, cursor, "COUNT", size)
            if flat:
                yield list(zip(flat[::2], flat[1::2], strict=True))
            if cursor == b"0":
                return

    def scan_on(self, key: str, pattern: str, cursor: bytes, flat: Sequence[bytes]) -> dict[str, bytes]:
        """All the fields of a hash that match, given the first answer of an HSCAN."""
        fields: dict[str, bytes] = {}
        while True:
            fields |= zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True)
            if cursor == b"0":
                return fields
            cursor, flat = self.ask("HSCAN", key, cursor, "MATCH", pattern, "COUNT", _COMMANDS_A_ROUND)

    def scan_keys(self, pattern: str) -> Iterator[str]:
        try:
            for server in self.topology.masters:
                cursor = None
                while cursor != b"0":
                    cursor, found = server.ask("SCAN", cursor or 0, "MATCH", pattern, "COUNT", _COMMANDS_A_ROUND)
                    yield from [name.decode() for name in found]
        except redis.RedisError as error:
            raise Unavailable(f"Redis does not answer: {error}") from None

    def survey(self) -> None:
        """Follow failovers, measure memory, and count the replicas. Called about once a second."""
        # Not waited for: a silent Sentinel or shard must not hold up the caller's lease.
        gevent.spawn(self._discover)
        self._gauges.refresh(self.topology.masters)
        if self.counts_replicas:
            for server in self.topology.masters:
                gevent.spawn(self._recount_replicas, server)

    def replicas_of(self, server: Server) -> int:
        """How many must confirm a durable write."""
        if self._replicas != "auto":
            return self._replicas
        # A failover or a redirect can bring a write to a server before any survey has.
        return min(self._count_replicas(server) if server.replicas is None else server.replicas, 1)

    def _count_replicas(self, server: Server) -> int:
        count = server.count_replicas()
        if server.replicas and not count:
            log.warning("Redis has no replica left, so writes no longer wait for one", redis=server.name)
        server.replicas = count
        return count

    def _recount_replicas(self, server: Server) -> None:
        with contextlib.suppress(redis.RedisError):
            self._count_replicas(server)

    def _discover(self) -> None:
        if not self._discovery.acquire(blocking=False):
            return
        try:
            known = self.topology.masters
            self.topology.discover()
            for server in self.topology.masters:
                if known and server not in known:
                    log.info("Redis has a new master", redis=server.name)
                    server.replicas = None
                    self.on_interruption()
        except redis.RedisError as error:
            log.debug("cannot find the Redis masters", cause=error)
        finally:
            self._discovery.release()

    def _complete(self, steps: list[_Step], durable: bool, *, is_large: bool) -> None:
        try:
            if is_large and not pacing.is_urgent():
                with self._large_rounds:
                    pacing.give_way()
                    self._insist(steps, durable)
            else:
                self._insist(steps, durable)
        except Unavailable:
            _FAILURES.inc()
            raise

    def _insist(self, steps: list[_Step], durable: bool) -> None:
        began = time.monotonic()
        tries = 0
        while steps:
            try:
                with self._pipelines:
                    self._attempt(steps, durable)
            except (redis.ConnectionError, redis.TimeoutError, redis.ResponseError) as error:
                self._note_failure(error, began)
            steps = [step for step in steps if not step.done]
            tries += 1
            # A redirect, or a script to send in full, is no reason to wait.
            if steps and tries > 2:
                if time.monotonic() - began > self._patience:
                    raise Unavailable(f"Redis cannot take the command now: {steps[0].reply or 'it does not answer'}")
                gevent.sleep(_RETRY_SECONDS)
        if tries and self._failing_since is not None:
            self._failing_since = None
            log.info("Redis answers again")

    def _note_failure(self, error: redis.RedisError, began: float) -> None:
        self.on_interruption()
        if self._failing_since is None:
            self._failing_since = began
            log.warning("Redis does not answer", cause=error)
        # Once the outage is known, each request gets one try and not a wait of its own.
        if time.monotonic() - self._failing_since > self._patience:
            raise Unavailable(f"Redis does not answer: {error}") from None
        gevent.sleep(_RETRY_SECONDS)
        self._discover()

    def _attempt(self, steps: list[_Step], durable: bool) -> None:
        """Send to every server before reading from any, so that they work at the same time."""
        if self.barred and steps[0].script is not self.barred.but_for:
            raise Unavailable(self.barred.reason)
        shares: dict[tuple[Server, bool], list[_Step]] = {}
        for step in steps:
            shares.setdefault(step.redirect or (self.topology.server_for(step.key), False), []).append(step)
            step.redirect, step.tries = None, step.tries + 1
        sent = []
        for (server, asking), share in shares.items():
            commands = [step.command for step in share]
            if asking:
                commands = [part for command in commands for part in (("ASKING",), command)]
            wanted = self.replicas_of(server) if durable else 0
            if wanted:
                commands.append(("WAIT", wanted, int(self._patience * 500)))
            sent.append((server, server.send(commands), len(commands), asking, wanted, share))
        for server, connection, count, asking, wanted, share in sent:
            replies = server.receive(connection, count)
            shortfall = wanted and _shortfall(replies.pop(), wanted)
            for step, reply in zip(share, replies[1::2] if asking else replies, strict=True):
                step.reply, step.done = reply, not isinstance(reply, redis.ResponseError)
                if not step.done:
                    self._prepare_retry(step, reply, (server, asking))
                    if isinstance(reply, exceptions.OutOfMemoryError):
                        self._full.warn(redis=server.name, fix=FULL_REMEDY)
                # A server that turned the write away has nothing to confirm.
                elif shortfall:
                    raise Unavailable(shortfall)
        # Only now is it known what the other servers have done.
        refusals = [step.reply for step in steps if not step.done]
        if any(isinstance(refusal, exceptions.OutOfMemoryError) for refusal in refusals):
            raise RedisFull
        if any(isinstance(refusal, (exceptions.MovedError, *_NOT_NOW)) for refusal in refusals):
            self._discover()

    def _prepare_retry(self, step: _Step, error: redis.ResponseError, route: tuple[Server, bool]) -> None:
        if isinstance(error, exceptions.NoScriptError) and step.script:
            step.command, step.redirect = step.script.in_full(step.command), route
        elif isinstance(error, exceptions.AskError):
            if not self.topology.sharded:
                raise Unavailable("this Redis is a Cluster: start redis_url with redis+cluster://")
            server = self.topology.server_at(error.node_addr)
            step.redirect = (server, not isinstance(error, exceptions.MovedError))
        elif not isinstance(error, (exceptions.OutOfMemoryError, *_NOT_NOW)):
            log.warning("Redis refused a command", cause=error)
            note_refusal(error)
            raise Unavailable(f"Redis refused the command: {error}")


def _whole_steps(calls: list[Call]) -> list[_Step]:
    """Each as one command. None, unless the jobs of each are few and small."""
    if any(len(call.jobs) > _MANY_JOBS for call in calls):
        return []
    steps = []
    for call in calls:
        jobs, shared = call.script.pack(call.jobs, call.shared)
        if len(first_that_fit(jobs)) < len(jobs):
            return []
        steps.append(_Step(jobs[0][0][0], call.script.command(jobs, shared, _SPARE_EFFORT, False), call.script))
    return steps


def _shortfall(confirmed: int | redis.ResponseError, wanted: int) -> str | None:
    """WAIT answers with a count, and no error, when it falls short."""
    if isinstance(confirmed, redis.ResponseError):
        return f"Redis refused WAIT, so its replicas cannot confirm the write: {confirmed}"
    return f"fewer than {wanted} of Redis's replicas confirmed the write" if confirmed < wanted else None
