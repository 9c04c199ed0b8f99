import gzip

import pytest

PUSH = {"users": ["nobody"], "data": 1}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "users is missing"),
        (b'{"users": ["nobody"], "data": 1', "broken JSON"),
        (b"users=nobody&data=1", "broken JSON"),
        (b"[]", "JSON object"),
        (b'{"users": ["nobody"], "text": "caf\xe9"}', "UTF-8"),
        (b'{"users": ["nobody"], "data": NaN}', "NaN"),
        (b'{"users": ["nobody"], "data": 1e999}', "Infinity"),
        (b'{"users": ["nobody"], "data": 1, "ttl": 1e999}', "ttl must be a finite number"),
        (b'{"users": ["nobody"], "text": "\\ud83d"}', "half an emoji"),
        (b'{"users": ["nobody"], "data": ' + b"[" * 5000 + b"]" * 5000 + b"}", "nested"),
        ({"user": "nobody", "data": 1}, "unknown field 'user'"),
        (PUSH | {"delay": -5}, "delay must"),
        ({"users": ["nobody"]}, "needs a body"),
        (PUSH | {"text": "two"}, "one body"),
        ({"users": ["nobody"], "text": 5}, "text must be a string"),
        ({"users": ["nobody"], "base64": "!"}, "base64"),
        (PUSH | {"users": "nobody"}, "users must be a list"),
        (PUSH | {"users": []}, "users is empty"),
        *((PUSH | {"users": ["nobody", bad]}, "user") for bad in [None, True, 1.5, [], "", "$a", "a/b", "x" * 129]),
        (PUSH | {"durable": "false"}, "durable must be true or false"),
        *((PUSH | {"key": bad}, "key") for bad in [7, "", "a\n", "x" * 257]),
        *((PUSH | {"ttl": bad}, "ttl") for bad in ["60", True, 0, -1, 10**400]),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_a_bad_push_names_its_cause_and_stores_nothing(api, body, cause):
    refusal = api.refused("POST", "/v1/push", body)
    assert refusal.startswith("400 bad_request") and cause in refusal
    assert api.get("/v1/history", channel="$user/nobody")["messages"] == []


@pytest.mark.parametrize(
    ("request_line", "body", "cause"),
    [
        *(("POST /v1/publish", {"channel": bad, "data": 1}, "channel") for bad in [7, "", "a/+", "a\0", "x" * 1025]),
        ("POST /v1/publish", {"channel": "$user/a/b", "data": 1}, "user"),
        ("POST /v1/push?durable=false", PUSH, "query parameter 'durable'"),
        ("POST /v1/broadcast", {"data": 1, "key": "k"}, "unknown field 'key'"),
        ("POST /v1/broadcast", {}, "needs a body"),
        ("POST /v1/batch", {"requests": {}}, "requests must be a list"),
        ("GET /v1/history", None, "channel is missing"),
        ("GET /v1/history", {"channel": "a"}, "in the query"),
        ("GET /v1/history?channel=a/%23", None, "channel"),
        ("GET /v1/history?channel=a&channel=b", None, "twice"),
        ("GET /v1/history?channel=%ff", None, "UTF-8"),
        ("GET /v1/history?channel=a&limt=1", None, "unknown query parameter 'limt'"),
        *((f"GET /v1/history?channel=a&limit={bad}", None, "limit") for bad in ["", "ten", "1.5", "0", "-1"]),
        *((f"GET /v1/history?channel=a&since={bad}", None, "since") for bad in ["2026-01-01", "9" * 30]),
        ("GET /v1/history?channel=a&after=7", None, "after"),
        ("GET /v1/history?channel=a&before=x", None, "before"),
        ("GET /v1/history?channel=a&after=0&since=1", None, "since"),
        ("GET /v1/presence?channel=a&before=0", None, "before"),
        ("GET /v1/presence?channel=a&limit=0", None, "limit"),
        *((f"GET /v1/users/{bad}", None, "user") for bad in ["%24a", "a%2Bb", "a%00", "x" * 129]),
        ("GET /v1/users/%ff", None, "UTF-8"),
        ("GET /v1/users/a/messages", None, "key is missing"),
        ("GET /v1/users/a/messages/7", None, "id"),
        ("DELETE /v1/users/a%2Fconnections", None, "may not hold /"),
        ("DELETE /v1/users//connections", None, "user"),
        ("DELETE /v1/users/a?device=phone", None, "device"),
        ("DELETE /v1/users/a/connections?device=", None, "device"),
        ("DELETE /v1/users/a/connections?device=phone&revoke=true", None, "takes no device"),
        ("DELETE /v1/users/a/connections?revoke=maybe", None, "revoke must be true or false"),
        ("DELETE /v1/users/a/connections", {"revoke": "true"}, "revoke must be true or false"),
        ("DELETE /v1/users/a/connections?device=phone", {"revoke": True}, "not in both"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_request_names_its_cause(api, request_line, body, cause):
    refusal = api.refused(*request_line.split(), body)
    assert refusal.startswith("400 bad_request") and cause in refusal


def test_a_compressed_body_is_named(api):
    assert "Content-Encoding" in api.refused("POST", "/v1/push", gzip.compress(b"{}"), {"Content-Encoding": "gzip"})


def test_a_wrong_route_or_method_has_the_usual_shape(api):
    assert api.refused("POST", "/v1/psuh", PUSH).startswith("404 not_found")
    assert api.refused("DELETE", "/v1/users/a/").startswith("404 not_found")
    assert api.refused("GET", "/v1/push").startswith("405 method_not_allowed")
    assert "POST" in api.request("GET", "/v1/push").headers["Allow"]
    assert api.refused("BREW", "/v1/push").startswith("400 bad_request")
