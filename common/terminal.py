"""Printing what users wrote, in a form that cannot steer the terminal."""

import json
import sys


def harmless(text: str) -> str:
    """Control and other invisible characters become JSON escapes, which keeps a line of JSON valid."""
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def print_json(value: object) -> None:
    # JSON is UTF-8, whatever the locale says.
    sys.stdout.buffer.write(harmless(json.dumps(value, ensure_ascii=False)).encode() + b"\n")
    sys.stdout.buffer.flush()


def remark(text: str) -> None:
    print(f"longline: {harmless(text)}", file=sys.stderr, flush=True)
