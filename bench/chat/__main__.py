"""Measures chat on gateways of its own, and exits with 1 if a target is missed."""

from bench.chat import directs, groups, listing, receipts
from bench.command import run_parts

run_parts(__doc__, {"directs": directs.run, "groups": groups.run, "receipts": receipts.run, "list": listing.run})
