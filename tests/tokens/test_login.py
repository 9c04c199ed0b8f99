"""Tokens as clients meet them: at login, on a live connection, and when they are revoked."""

import time

import pytest

from tests.harness import Closed, mint, wait_until
from tests.tokens.signing import AUDIENCE, Provider, Signer


def try_login(gateway, token, entry=0, transport="tcp"):
    """The user who was logged in, or the code of the close."""
    with gateway.connect(entry, transport) as client:
        ref = client.send("login", token=token)
        try:
            if "result" in (reply := client.reply(ref)):
                return reply["result"]["user"]
        except Closed:
            pass
        return client.expect_close()["code"]


def test_only_an_expired_token_is_invited_back(gateway, user, transport):
    forged = {"key": "not-the-secret-" + "x" * 32}
    for token, expected in [
        (mint(user), user),
        (mint(1234567890123), "1234567890123"),
        (mint(user, seconds=-5), 4003),
        (mint(user, **forged), 4502),
        (mint(user, seconds=-5, **forged), 4502),
        (mint(user, key=None, algorithm="none"), 4502),
        (mint(user, exp=None), 4502),
        (mint("a/b"), 4502),
        (mint(user, subscribe=["a/#/b"]), 4502),
        ("nonsense", 4502),
        (None, 4502),
    ]:
        assert try_login(gateway, token, transport=transport) == expected, token


def test_a_refusal_names_its_cause_and_no_log_holds_the_token(gateway, user):
    token = mint(user, publish=7)
    error = gateway.connect().refused("login", token=token)
    assert error["code"] == "unauthorized" and "publish claim" in error["message"]
    assert not any(token.split(".")[2] in node.log for node in gateway.entries + gateway.logics)


def test_a_token_expires_on_a_client_that_only_listens_unless_it_is_refreshed(gateway, user):
    short = {"exp": time.time() + 2}
    refreshed = gateway.login(user, claims=short)
    refreshed.request("refresh", token=mint(user))
    listener = gateway.login(user, claims=short)
    assert listener.expect_close(4003)["reason"] == "token_expired"
    gateway.api.push(user, text="later")
    assert refreshed.message()["text"] == "later"
    assert not listener.events


def test_a_refresh_can_bring_the_expiry_nearer(gateway, user):
    client = gateway.login(user)
    client.request("refresh", token=mint(user, exp=time.time() + 1))
    client.expect_close(4003)


def test_a_refresh_cannot_change_the_user_or_be_forged(gateway, user, channel):
    for token in mint("someone-else", subscribe="#"), mint(user, subscribe="#", key="x" * 40):
        client = gateway.login(user, claims={})
        assert client.refused("refresh", token=token)["code"] in ("unauthorized", "forbidden")
        assert client.refused("subscribe", channel=channel)["code"] == "forbidden"


def test_revoking_refuses_tokens_issued_until_then(gateway, user):
    old, timeless = mint(user), mint(user, iat=None)
    client = gateway.login(user, entry=1)
    gateway.api.delete(f"/v1/users/{user}/connections", revoke="true")
    client.expect_close(4501)
    gateway.api.delete(f"/v1/users/{user}")
    assert [try_login(gateway, token, entry) for token in (old, timeless) for entry in (0, 1)] == [4502] * 4
    newer = gateway.login(user, claims={"iat": time.time() + 1})
    assert newer.refused("refresh", token=old)["code"] == "unauthorized"


def test_public_keys_with_audience_and_issuer(start_gateway, tmp_path):
    signers = [Signer("RS256"), Signer("ES256")]
    (keys := tmp_path / "keys.pem").write_text("".join(signer.pem for signer in signers))
    gateway = start_gateway(entries=1, logics=1, public_key=keys, audience=AUDIENCE, issuer="us")
    for signer in signers:
        assert try_login(gateway, signer.token(iss="us")) == "alice"
        assert try_login(gateway, signer.token(iss="us", seconds=-5)) == 4003
        assert try_login(gateway, signer.token(iss="them")) == 4502
        assert try_login(gateway, signer.token(iss="us", aud="another-service")) == 4502
        assert try_login(gateway, Signer(signer.algorithm).token(iss="us")) == 4502
    assert try_login(gateway, mint("alice", iss="us", aud=AUDIENCE)) == "alice"


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


def test_jwks_rotation_withdrawal_and_outage(start_gateway, provider):
    old, new = Signer("RS256"), Signer("ES256")
    provider.failure, provider.max_age = (503, b""), 1
    gateway = start_gateway(entries=1, logics=1, jwks_url=provider.url, audience=AUDIENCE)
    assert try_login(gateway, old.token()) == 4004
    provider.failure, provider.jwks = None, [old.jwk]
    assert try_login(gateway, old.token()) == "alice"

    provider.jwks = [old.jwk, new.jwk]
    assert try_login(gateway, new.token()) == "alice"

    provider.jwks = [new.jwk]
    wait_until(lambda: try_login(gateway, old.token()) == 4502, "the withdrawn key to stop working")

    provider.failure = (503, b"")
    assert try_login(gateway, Signer().token()) == 4004
    assert try_login(gateway, new.token()) == "alice"


def test_a_login_that_waits_for_keys_holds_up_nobody_and_keeps_its_order(start_gateway, provider):
    gateway = start_gateway(entries=1, logics=1, lanes=1, jwks_url=provider.url, audience=AUDIENCE)
    other = gateway.login("bob", claims={"aud": AUDIENCE, "publish": "#"})
    wait_until(lambda: provider.fetches, "the first fetch")
    signer, fetches = Signer(), provider.fetches
    provider.jwks = [signer.jwk]
    provider.answering.clear()
    waiting = gateway.connect()
    login = waiting.send("login", token=signer.token(publish="#"))
    publish = waiting.send("publish", channel="news", text="second")
    wait_until(lambda: provider.fetches > fetches, "the fetch for the new key")
    assert other.request("publish", channel="news", text="first")["seq"] == 1
    provider.answering.set()
    assert waiting.reply(login)["result"]["user"] == "alice"
    assert waiting.reply(publish)["result"]["seq"] == 2
