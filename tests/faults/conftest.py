import contextlib
import resource

import pytest

from tests.faults.wiring import WiredGateway
from tests.harness import Gateway

pytest.register_assert_rewrite("tests.faults.acting")


@pytest.fixture(scope="package", autouse=True)
def _files_for_crowds():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 16_384)), hard))


@pytest.fixture
def start_small(start_gateway):
    """One Entry and one Logic, unless a test asks for more. No periodic audit comes to cover up a loss."""
    return lambda **settings: start_gateway(**{"entries": 1, "logics": 1, "audit_seconds": 3600} | settings)


@pytest.fixture
def make_gateway(tmp_path):
    """Makes a gateway that is not yet started."""
    with contextlib.ExitStack() as cleanup:
        yield lambda kind=Gateway, **settings: cleanup.enter_context(contextlib.closing(kind(tmp_path, **settings)))


@pytest.fixture(scope="module")
def _wired(tmp_path_factory):
    with contextlib.closing(WiredGateway(tmp_path_factory.mktemp("wired"), entries=2, rpc_seconds=2)) as gateway:
        yield gateway.start()


@pytest.fixture
def wired(_wired):
    """Two Entries and a Logic behind proxies, shared by a module's tests."""
    yield _wired
    _wired.close_clients()
