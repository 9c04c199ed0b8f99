"""`longline up --demo` gives anyone a token, so it must stay on this machine."""

import socket

import psutil
import pytest

from tests.harness import Api, free_port


def test_it_answers_only_its_own_page_on_loopback(make_up):
    up = make_up(demo_port=(port := free_port())).start()
    demo = Api(port)
    listeners = [each.laddr for each in psutil.Process(up.pid).net_connections() if each.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listeners if address.port == port] == ["127.0.0.1"]

    def sign_in(body, **headers):
        return demo.request("POST", "/session", body, headers)

    assert sign_in({"user": "alice"}, Origin=demo.url).json["token"]
    for foreign in {"Origin": "https://example.com"}, {"Host": f"example.com:{port}"}, {"X-Forwarded-For": "192.0.2.1"}:
        assert sign_in({"user": "alice"}, **foreign).status == 403
    for bad, cause in (b"{", "Invalid JSON"), ({}, "user: Field required"), ({"user": "$me"}, "may not start with $"):
        response = sign_in(bad)
        assert (response.status, cause in response.json["description"]) == (400, True)
    assert up.stop() == 0
    assert "Traceback" not in up.log


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"host": "0.0.0.0"}, "needs a loopback host, not 0.0.0.0"),
        ({"ws_port": "off"}, "needs ws_port"),
        ({"allowed_origins": "https://example.com"}, "among allowed_origins"),
        ({}, "--demo-port: cannot listen on 127.0.0.1"),
    ],
)
def test_what_it_cannot_serve_stops_the_start(make_up, settings, words):
    with socket.create_server(("127.0.0.1", taken := free_port())):
        up = make_up(demo_port=taken, **settings).launch()
        assert up.wait() == 1
    (line,) = up.log.splitlines()
    assert words in line
