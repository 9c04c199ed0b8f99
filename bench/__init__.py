"""Benchmarks against real processes. Run them from the checkout: they are not in the wheel."""
