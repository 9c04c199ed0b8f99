import pytest


@pytest.fixture(params=[4, 5], ids=["3.1.1", "5"])
def version(request):
    return request.param
