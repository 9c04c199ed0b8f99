"""As much HTTP as the WebSocket port needs: whether a request is local, and short answers."""

import ipaddress
from functools import lru_cache
from http import HTTPStatus
from typing import Final
from urllib.parse import urlsplit

from longline.common import jsonio
from longline.common.net.http_head import Head, listed

# Whether a page may connect is settled by `allowed_origins`, before any answer that has this.
TO_ANY_PAGE: Final = "Access-Control-Allow-Origin: *\r\n"

_PROXY_HEADERS = frozenset(
    ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via")
)


def is_local(head: Head) -> bool:
    """Any page on the web can connect to localhost, and a proxy makes the whole world look local."""
    headers = head.headers
    return _are_loopback(headers.get("origin"), headers.get("host")) and _PROXY_HEADERS.isdisjoint(headers)


@lru_cache(maxsize=16)
def _are_loopback(origins: str | None, hosts: str | None) -> bool:
    return all(map(_is_loopback, listed(origins) + [f"//{host}" for host in listed(hosts)]))


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def response(status: int, headers: str = "", body: bytes = b"") -> bytes:
    """Each of the `headers` ends its own line."""
    length = "" if status == HTTPStatus.NO_CONTENT else f"Content-Length: {len(body)}\r\n"
    return f"HTTP/1.1 {status:d} {HTTPStatus(status).phrase}\r\n{headers}{length}\r\n".encode() + body


def plain(status: HTTPStatus, text: str, headers: str = "") -> bytes:
    """The last answer of its connection."""
    headers += "Content-Type: text/plain; charset=utf-8\r\nConnection: close\r\n"
    return response(status, headers, f"{text}\n".encode())


def failure(status: int, error: dict[str, object]) -> bytes:
    """The last answer of its connection, in the shape of the HTTP API's errors."""
    headers = TO_ANY_PAGE + "Content-Type: application/json\r\nConnection: close\r\n"
    return response(status, headers, jsonio.dump({"error": error}) + b"\n")
