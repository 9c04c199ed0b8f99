import importlib

import pytest

from tests.fuzz import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_each_passes_on_its_seeds(name):
    target = importlib.import_module(f"tests.fuzz.{name}")
    for seed in target.SEEDS:
        target.check(seed)
