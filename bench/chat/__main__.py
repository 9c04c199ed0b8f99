"""Measures chat on gateways of its own, and exits with 1 if a target is missed."""

import argparse

from bench.chat import directs, groups, listing, receipts

_PARTS = {"directs": directs.run, "groups": groups.run, "receipts": receipts.run, "list": listing.run}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chat", description=__doc__)
    parser.add_argument("--only", choices=_PARTS)
    only = parser.parse_args().only
    if misses := [miss for name, run in _PARTS.items() if only in (None, name) for miss in run()]:
        raise SystemExit("Missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
