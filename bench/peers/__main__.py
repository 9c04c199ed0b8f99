"""Gives longline, Mosquitto, NATS and python-socketio the same work in turn, and prints the median of the rounds."""

import argparse

from bench.peers.servers import SERVERS
from bench.peers.shapes import SHAPES, Measured, measure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--servers", nargs="+", choices=SERVERS, default=SERVERS)
parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--seconds", type=float, default=3)
options = parser.parse_args()

astray = 0
for shape in options.shapes:
    print(f"{shape}: {SHAPES[shape].figure}")
    rounds: dict[str, list[Measured]] = {name: [] for name in options.servers}
    for name in [*options.servers] * options.rounds:
        with SERVERS[name]() as server:
            rounds[name].append(measure(server, SHAPES[shape], options.seconds))
    for name, taken in rounds.items():
        median, own_astray = sorted(taken)[len(taken) // 2], sum(each.astray for each in taken)
        tiers = ", ".join(f"{role} {figure:,.1f}" for role, figure in median.by_role.items() if role != "rest")
        print(f"  {name:10}{median.figure:10,.2f}  {own_astray} astray  {tiers}", flush=True)
        astray += own_astray
if astray:
    raise SystemExit("Messages were lost, repeated or out of order.")
