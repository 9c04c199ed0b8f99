"""What a client has heard as one line, without what may differ from run to run or is only for people to read."""

import re
import zlib

from pamqp import commands

_TOLD = {
    "Connection.Start": (),
    "Connection.Tune": ("channel_max", "frame_max", "heartbeat"),
    "Connection.OpenOk": (),
    "Channel.OpenOk": (),
    "Basic.Return": ("reply_code", "reply_text", "exchange", "routing_key"),
    "Basic.Ack": ("delivery_tag",),
    "Basic.Nack": ("delivery_tag",),
    "Basic.GetEmpty": (),
}
_LONG_BODY = 40


def line_for(heard):
    name, fields = heard.name, heard.fields
    words = [re.sub("(?<=[a-z])(?=[A-Z])", "-", name if name.endswith(".Close") else name.split(".")[-1]).lower()]
    if name.endswith(".Close"):
        cause = commands.INDEX_MAPPING.get(fields["class_id"] << 16 | fields["method_id"])
        # What a connection's fault is blamed on is of no use to a client, which has lost everything.
        return " ".join([*words, str(fields["reply_code"]), *([cause.name] if cause and heard.channel else [])])
    for field in _TOLD.get(name, fields):
        if not isinstance(value := fields[field], bool):
            words.append(str(value) or "''")
        elif value:
            words.append(field)
    if (body := heard.body) is not None:
        words.append(repr(body)[1:] if len(body) < _LONG_BODY else f"{len(body)} bytes, crc {zlib.crc32(body):x}")
        words += [f"{field}={_shown(value)}" for field, value in properties_in(heard.properties).items()]
    return re.sub(r"(amq\.(?:gen|ctag|rabbitmq\.reply-to))[-.][\w.=+/%@-]+", r"\1", " ".join(words))


def properties_in(raw):
    found = commands.Basic.Properties()
    found.unmarshal(int.from_bytes(raw[:2]), raw[2:])
    return {field: value for field, value in found if value not in (None, "")}


def _shown(value):
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{name}: {_shown(each)}" for name, each in sorted(value.items()) if name != "time") + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(_shown, value)) + "]"
    return str(value) or "''"
