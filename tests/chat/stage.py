"""Users and conversations for a test to play with, over the raw protocol."""

from urllib.parse import quote

from tests.harness import unique

MAY_DM = {"dm": ["*"]}


def channel_of(conversation):
    return f"$chat/{conversation}"


def path_of(conversation, *rest):
    return "/".join(["/v1/conversations", *(quote(part, safe="") for part in (conversation, *rest))])


def told(entry):
    """What an entry says, without where and when."""
    return {name: value for name, value in entry.items() if name not in ("event", "channel", "id", "seq", "time")}


class Person:
    """One device of a user. It has the methods of its raw client too."""

    def __init__(self, client):
        self.client, self.user = client, client.session["user"]

    def __getattr__(self, name):
        return getattr(self.client, name)

    def say(self, conversation, text="hello", **fields):
        return self.request("send", conversation=conversation, text=text, **fields)["seq"]

    def open(self, other, text="hello"):
        return self.request("send", to=getattr(other, "user", other), text=text)["conversation"]

    def code(self, op, **fields):
        return self.refused(op, **fields)["code"]

    def rows(self, **fields):
        return self.request("conversations", **fields)["conversations"]

    def row(self, conversation):
        return next(row for row in self.rows() if row["id"] == conversation)

    def history(self, conversation, **fields):
        return self.request("history", channel=channel_of(conversation), **fields)["messages"]

    def expect_nothing(self, api):
        """The user's other devices put their markers in the same inbox."""
        assert [event for event in self.until_marker(api) if event["channel"] != "$inbox"] == []

    def next_of(self, kind):
        return next(event for event in iter(self.event, None) if event.get("kind") == kind)

    def until(self, seq):
        """The events up to and including the entry with this seq."""
        events = [self.event()]
        while events[-1].get("seq") != seq:
            events.append(self.event())
        return events


class Stage:
    def __init__(self, gateway):
        self.gateway, self.api = gateway, gateway.api
        self._logins = 0

    def login(self, user, claims=MAY_DM, **fields):
        """Each on the next Entry."""
        self._logins += 1
        return Person(self.gateway.login(user, self._logins % len(self.gateway.entries), "tcp", claims, **fields))

    def person(self, name, **options):
        return self.login(unique(name), **options)

    def group(self, *people, absent=(), **fields):
        """A new group. Its first entry has reached these people, and is not among their events."""
        group = unique("group")
        self.put(group, [*dict.fromkeys(person.user for person in people), *absent], **fields)
        for person in people:
            while person.event().get("channel") != channel_of(group):
                pass
        return group

    def put(self, group, members, **fields):
        return self.api.call("PUT", path_of(group), {"members": members, **fields})

    def add(self, group, user, **fields):
        return self.api.call("PUT", path_of(group, "members", user), fields)

    def remove(self, group, user):
        self.api.delete(path_of(group, "members", user))

    def post(self, conversation, text="hello", sender=None, **fields):
        return self.api.post(path_of(conversation, "messages"), {"text": text, "from": sender, **fields})

    def erase(self, user):
        self.api.delete(f"/v1/users/{quote(user, safe='')}")

    def log(self, conversation):
        return self.api.get("/v1/history", channel=channel_of(conversation), after="0", limit=1000)["messages"]

    def refusal(self, method, path, body=None):
        response = self.api.request(method, path, body)
        return response.status, response.json["error"]["code"]

    def stored(self, pattern):
        """The names and contents of the keys in Redis whose names match, as one text."""
        redis = self.gateway.redis.client
        reads = {
            b"hash": redis.hgetall,
            b"set": redis.smembers,
            b"zset": lambda key: redis.zrange(key, 0, -1),
            b"list": lambda key: redis.lrange(key, 0, -1),
            b"string": redis.get,
            b"none": lambda key: None,
        }
        return "".join(f"{key} {reads[redis.type(key)](key)}" for key in redis.scan_iter(pattern, count=10_000))
