import contextlib

import pytest

from tests.harness import Gateway, free_port
from tests.protocol import small


@pytest.fixture(scope="package")
def shared_small_gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    with contextlib.closing(Gateway(folder, entries=0, logics=0, **small.EVERY_NODE)) as gateway:
        gateway.add_logic(metrics_port=free_port())
        gateway.add_entry(metrics_port=free_port(), entry_rpc_port=free_port())
        gateway.add_entry()
        gateway.add_entry(**small.IMPATIENT_NODE)
        yield gateway.start()


@pytest.fixture
def small_gateway(shared_small_gateway):
    """A gateway whose limits are within a test's reach: see small.py."""
    yield shared_small_gateway
    shared_small_gateway.close_clients()
