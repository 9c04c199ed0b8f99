"""Overloads a gateway of its own, and exits with 1 if a promise does not hold."""

import argparse
import asyncio

from bench.overload import flood, saturation, storm


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.overload", description=__doc__)
    parser.add_argument("--only", choices=("saturation", "flood", "storm"))
    parser.add_argument("--seconds", type=float, default=60, help="of saturation; a flood lasts a tenth of it")
    parser.add_argument("--clients", type=int, default=10_000, help="in the storm")
    options = parser.parse_args()

    misses = []
    if options.only in (None, "saturation"):
        misses += asyncio.run(saturation.run(options.seconds))
    if options.only in (None, "flood"):
        misses += asyncio.run(flood.run(options.seconds))
    if options.only in (None, "storm"):
        misses += asyncio.run(storm.run(options.clients))
    if misses:
        raise SystemExit("Missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
