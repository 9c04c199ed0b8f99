import contextlib

import pytest

from tests.harness import Gateway
from tests.security.tools import PROXY, issue, mutual, trusting


def secured(folder, **settings):
    """One Entry and one Logic with TLS on every link."""
    gateway = Gateway(folder, entries=1, logics=1, **issue(folder) | mutual(folder) | settings)
    gateway.entries[0].http.tls = gateway.logics[0].api.tls = trusting()
    return contextlib.closing(gateway)


@pytest.fixture(scope="session")
def tls_gateway(tmp_path_factory):
    settings = {"trusted_proxies": [PROXY], "proxy_protocol": ["ws", "tcp"]}
    with secured(tmp_path_factory.mktemp("tls"), **settings) as gateway:
        yield gateway.start()


@pytest.fixture(scope="session")
def proxied_gateway(tmp_path_factory):
    settings = {"trusted_proxies": ["127.0.0.1", PROXY], "proxy_protocol": ["tcp"], "anonymous": True}
    settings["allowed_origins"] = ["https://app.example.com"]
    with contextlib.closing(Gateway(tmp_path_factory.mktemp("proxied"), entries=1, logics=1, **settings)) as gateway:
        yield gateway.start()
