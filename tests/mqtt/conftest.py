import pytest

from tests.harness.mqtt import connect


@pytest.fixture(params=[4, 5], ids=["3.1.1", "5"])
def version(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["clean", "persistent"])
def persistent(request):
    """A persistent session's messages come through its queue, and the others' straight from the channel."""
    return request.param


@pytest.fixture
def sender(gateway):
    """On the other Entry than most clients."""
    return connect(gateway, entry=1)
