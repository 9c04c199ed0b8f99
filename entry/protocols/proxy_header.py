"""The PROXY protocol, versions 1 and 2: a header in which a proxy names its client, ahead of the client's bytes."""

from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from longline.entry.protocols.base import BEFORE_LOGIN_BYTES

_V1 = b"PROXY "
_V1_MAX_BYTES = 107
_V1_FAMILIES: dict[bytes, type[IPv4Address | IPv6Address]] = {b"TCP4": IPv4Address, b"TCP6": IPv6Address}

_V2 = b"\r\n\r\n\0\r\nQUIT\n"
_V2_FIXED_BYTES = 16
_LOCAL, _PROXY = 0x20, 0x21
_TCP4, _TCP6 = 0x11, 0x21


class BadHeader(ConnectionError):
    """Never quotes the bytes: where the header is missing, they are a client's login."""


class Header(NamedTuple):
    size: int
    # None where the proxy speaks for itself, as in a health check, or its client has no IP address.
    client: str | None


def parse(data: bytes) -> Header | None:
    """The header that `data` starts with, or None if it is not whole yet."""
    if data.startswith(_V1):
        return _version_1(data)
    if data.startswith(_V2):
        return _version_2(data)
    if _V1.startswith(data) or _V2.startswith(data):
        return None
    raise BadHeader("a trusted proxy must begin with a PROXY header")


def _version_1(data: bytes) -> Header | None:
    end = data.find(b"\r\n", 0, _V1_MAX_BYTES)
    if end < 0:
        if len(data) < _V1_MAX_BYTES:
            return None
        raise BadHeader("the PROXY header is too long")
    family, *fields = data[len(_V1) : end].split(b" ")
    if family == b"UNKNOWN":
        return Header(end + 2, None)
    try:
        source, destination, source_port, destination_port = fields
        client, _ = (_V1_FAMILIES[family](host.decode()) for host in (source, destination))
    except (ValueError, KeyError):
        raise BadHeader("the PROXY header must have a family, two of its addresses and two ports") from None
    if not all(port.isdigit() and int(port) < 65536 for port in (source_port, destination_port)):
        raise BadHeader("the PROXY header has a bad port")
    return Header(end + 2, str(client))


def _version_2(data: bytes) -> Header | None:
    if len(data) < _V2_FIXED_BYTES:
        return None
    command, family, size = data[12], data[13], _V2_FIXED_BYTES + int.from_bytes(data[14:16])
    if command not in (_LOCAL, _PROXY):
        raise BadHeader("the PROXY header has an unknown version or command")
    if size > BEFORE_LOGIN_BYTES:
        raise BadHeader("the PROXY header is too long")
    if len(data) < size:
        return None
    if command == _LOCAL or family not in (_TCP4, _TCP6):
        return Header(size, None)
    kind, width = (IPv4Address, 4) if family == _TCP4 else (IPv6Address, 16)
    # Two addresses and two ports. The extensions that may follow are of no use here.
    if size < _V2_FIXED_BYTES + 2 * width + 4:
        raise BadHeader("the PROXY header is too short for its addresses")
    return Header(size, str(kind(data[_V2_FIXED_BYTES : _V2_FIXED_BYTES + width])))
