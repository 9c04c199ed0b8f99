"""Redis's keys as plain JSON, which any server and topology can load. A byte is the character of its number."""


def _text(raw):
    return raw.decode("latin-1")


def _raw(text):
    return text.encode("latin-1")


def take(client):
    """Expiry is kept as the time left, so that it starts afresh at each load."""
    keys = {}
    for key in sorted(client.keys()):
        match kind := client.type(key).decode():
            case "string":
                value = _text(client.get(key))
            case "hash":
                value = {_text(name): _text(field) for name, field in sorted(client.hgetall(key).items())}
            case "list":
                value = list(map(_text, client.lrange(key, 0, -1)))
            case "set":
                value = sorted(map(_text, client.smembers(key)))
            case "zset":
                value = {_text(member): score for member, score in client.zrange(key, 0, -1, withscores=True)}
            case _:
                raise NotImplementedError(f"{key} is a {kind}")
        keys[_text(key)] = {"type": kind, "left_ms": client.pttl(key), "value": value}
    return keys


def load(client, keys):
    for name, stored in keys.items():
        key, value = _raw(name), stored["value"]
        match stored["type"]:
            case "string":
                client.set(key, _raw(value))
            case "hash":
                client.hset(key, mapping={_raw(name): _raw(field) for name, field in value.items()})
            case "list":
                client.rpush(key, *map(_raw, value))
            case "set":
                client.sadd(key, *map(_raw, value))
            case "zset":
                client.zadd(key, {_raw(member): score for member, score in value.items()})
            case kind:
                raise NotImplementedError(f"{name} is a {kind}")
        if stored["left_ms"] > 0:
            client.pexpire(key, stored["left_ms"])
