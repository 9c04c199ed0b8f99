"""Measures the work queues, and exits with 1 if a target is missed. `rabbitmq` needs rabbitmq-server on PATH."""

from bench.command import run_parts
from bench.queues import depth, rabbitmq

run_parts(__doc__, {"rabbitmq": rabbitmq.run, "depth": depth.run})
