"""Serves the console's files. They hold no secret, so they need no key."""

import hashlib
from pathlib import Path

import falcon

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
}
# The page holds the API key and shows what users wrote. With Trusted Types, no string can become markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _File:
    def __init__(self, content: bytes, suffix: str) -> None:
        self._content, self._type = content, _TYPES[suffix]
        self._version = hashlib.sha256(content).hexdigest()[:16]

    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.set_headers(_HEADERS)
        response.etag = self._version
        if self._version in (request.if_none_match or ()):
            response.status = 304
        else:
            response.data, response.content_type = self._content, self._type

    on_head = on_get


def add_routes(app: "falcon.App[falcon.Request, falcon.Response]") -> None:
    """Each file gets a route of its own, so no part of a request ever reaches the file system."""
    for path in _FOLDER.rglob("[!.]*"):
        if path.suffix in _TYPES:
            name = path.relative_to(_FOLDER).as_posix()
            app.add_route("/" if name == "index.html" else f"/console/{name}", _File(path.read_bytes(), path.suffix))
    app.add_route("/console/pages.js", _File(_list_of_pages(), ".js"))


def _list_of_pages() -> bytes:
    """A module that exports every page, so that a new file in `pages` is all that a new page takes."""
    names = sorted(path.stem for path in _FOLDER.glob("pages/[!.]*.js"))
    return "".join(f'export * as "{name}" from "./pages/{name}.js";\n' for name in names).encode()
