"""The head of an HTTP/1 request, as httptools reads it."""

import httptools

from longline.common.errors import BadRequest


class Head:
    """The names in `headers` are in lower case. The values of a repeated one are joined by commas."""

    __slots__ = ("headers", "method", "path", "query", "version")

    def __init__(self, data: bytes) -> None:
        """`data` is a request up to and with its empty line."""
        self.headers: dict[str, str] = {}
        self.path = self.query = b""
        parser = httptools.HttpRequestParser(self)
        try:
            parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass
        except httptools.HttpParserError as error:
            raise BadRequest(f"the request line or a header is not valid HTTP/1.1: {error}") from None
        self.method, self.version = parser.get_method(), parser.get_http_version()

    def on_url(self, url: bytes) -> None:
        self.path, _, self.query = url.partition(b"?")

    def on_header(self, name: bytes, value: bytes) -> None:
        key, text = name.lower().decode(), value.strip().decode("latin-1")
        self.headers[key] = f"{self.headers[key]},{text}" if key in self.headers else text

    def listed(self, name: str) -> list[str]:
        return listed(self.headers.get(name))


def listed(value: str | None) -> list[str]:
    return [] if value is None else [each.strip() for each in value.split(",")]
