"""The JavaScript client as the gateway serves it: its modules joined into one, so that a page needs one request."""

import re
from functools import cache
from importlib.resources import files

PATH = "/longline.js"
HEADERS = {
    # It holds no secret, and a module from another origin loads only with this.
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "max-age=300",
    "Content-Type": "text/javascript; charset=utf-8",
    "X-Content-Type-Options": "nosniff",
}

_LINK = re.compile(r'^(import|export) (\{.*\}) from "\./(.+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=class|const|function)", re.MULTILINE)


@cache
def client_module() -> bytes:
    modules: dict[str, str] = {}
    _gather("longline.js", modules)
    return "\n".join(modules.values()).encode()


@cache
def http_response(with_body: bool) -> bytes:
    """For an Entry, which has no HTTP server."""
    headers = HEADERS | {"Content-Length": str(len(client_module())), "Connection": "close"}
    head = "HTTP/1.1 200 OK\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + "\r\n"
    return head.encode() + (client_module() if with_body else b"")


def _gather(name: str, modules: dict[str, str]) -> None:
    """Each module comes after those that it imports. Only what is exported `from` another stays exported."""
    source = (files("longline") / "js" / name).read_text("utf-8")
    for _, _, needed in _LINK.findall(source):
        if needed not in modules:
            _gather(needed, modules)
    source = _LINK.sub(lambda link: f"export {link[2]};\n" if link[1] == "export" else "", source)
    modules[name] = _EXPORT.sub("", source)
