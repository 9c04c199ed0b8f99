"""Each user writes to the next, as fast as the gateway takes it. Both get each message."""

from collections.abc import Iterator

from bench.command import by_role
from bench.generator import BODY, Client, connected
from bench.peer import frame
from bench.rig import NO_HEARTBEATS, running

_USERS, _WINDOW = 5000, 1000
_ROUNDS, _SECONDS = 3, 4
_LEAST_RATE = 8000


def run() -> Iterator[str]:
    with running(heartbeat_seconds=NO_HEARTBEATS) as rig:
        users = [f"user-{number}" for number in range(_USERS)]
        clients = [
            Client([frame("login", token=rig.token(user))], request=frame("send", to=other, text=BODY), audience=2)
            for user, other in zip(users, [*users[1:], users[0]], strict=True)
        ]
        with connected("tcp", rig.port, clients, rig.cpu_seconds) as generator:
            opening, *runs = (generator.run(_SECONDS, _WINDOW) for _ in range(1 + _ROUNDS))
    slowest, median, fastest = sorted(runs, key=lambda each: each.rate)
    shares = by_role(median.cpu_seconds, 1e6 / median.sent)
    astray = sum(abs(each.lost) + each.misplaced for each in (opening, *runs))
    print(f"Direct messages: {_USERS:,} users, {_WINDOW:,} in flight, {len(BODY)}-byte bodies")
    print(f"  {median.rate:,.0f}/s ({slowest.rate:,.0f} to {fastest.rate:,.0f}), p99 {median.p99_ms:.0f} ms")
    print(f"  {median.cpu_us:.0f} us of CPU each ({shares}); {astray} lost, repeated or out of order")
    if median.rate < _LEAST_RATE:
        yield f"fewer than {_LEAST_RATE:,} direct messages a second"
    if astray:
        yield "direct messages went astray"
