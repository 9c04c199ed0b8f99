from tests.harness import wait_until


def test_presence_has_last_seen_and_a_short_drop_does_not_flicker(stage, alice, user):
    watcher = stage.person("watcher", claims={"subscribe": ["$presence/+"]})

    def standing(of):
        result = watcher.request("subscribe", channel=f"$presence/{of}")
        return result["online"], result["last_seen"]

    assert (standing(user), standing(alice.user)) == ((False, None), (True, None))
    leaver = stage.login(user)
    online = watcher.message()["data"]
    assert online == {"user": user, "online": True, "last_seen": None, "version": online["version"]}

    alice.close()
    wait_until(lambda: not stage.api.get(f"/v1/users/{alice.user}")["connections"])
    assert standing(alice.user)[0]
    stage.login(alice.user)
    # This one's grace ends after hers would have.
    leaver.close()
    offline = watcher.message()["data"]
    assert (offline["user"], offline["online"]) == (user, False)
    assert leaver.session["time"] < offline["last_seen"] <= offline["version"]
    assert standing(user) == (False, offline["last_seen"])

    stage.login(user)
    back = next(event["data"] for event in iter(watcher.message, None) if event["data"] != offline)
    assert (back["user"], back["online"], back["version"] > offline["version"]) == (user, True, True)


def test_presence_takes_a_grant_and_cannot_be_forged(stage, alice, bob):
    channel = f"$presence/{alice.user}"
    alice.open(bob)
    assert bob.code("subscribe", channel=channel) == "forbidden"
    forger = stage.person("forger", claims={"subscribe": ["#"], "publish": ["$presence/+"]})
    assert forger.code("subscribe", channel=channel) == forger.code("publish", channel=channel, data=1) == "forbidden"
