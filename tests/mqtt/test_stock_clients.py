"""paho-mqtt, Mosquitto's commands and MQTT.js, as they come."""

import contextlib
import json
import queue
import shutil
import subprocess
from pathlib import Path

import pytest
from paho.mqtt import client as paho
from paho.mqtt.properties import PacketTypes, Properties

from tests.browser.client.conftest import npm
from tests.harness import EVERYTHING, wait_until
from tests.harness.mqtt import connect
from tests.harness.processes import PATIENCE

MQTT_JS = "mqtt@5"


@contextlib.contextmanager
def paho_client(gateway, user, version, transport, topic, entry=0, tls=None):
    """It keeps a session and has a will, and subscribes at each connect, as paho's own examples do."""
    clean, session = ({"clean_session": False}, {}) if version == 4 else ({}, {"clean_start": False})
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "device", protocol=version, transport=transport, **clean)
    if version == 5:
        session["properties"] = Properties(PacketTypes.CONNECT)
        session["properties"].SessionExpiryInterval = 60
    if tls:
        tls.check_hostname = False
        client.tls_set_context(tls)
    events = queue.Queue()
    client.username_pw_set("any", gateway.token(user, **EVERYTHING))
    client.will_set(topic, "will", 1)
    client.on_connect = lambda *_: client.subscribe(topic, 2)
    client.on_subscribe = lambda *_: events.put("subscribed")
    client.on_message = lambda _, __, message: events.put((message.payload, message.qos))
    node = gateway.entries[entry]
    client.connect("127.0.0.1", node.mqtt_port if transport == "tcp" else node.ws_port, **session)
    client.loop_start()
    try:
        yield client, lambda: events.get(timeout=PATIENCE)
    finally:
        client.disconnect()
        client.loop_stop()


@pytest.mark.parametrize("transport", ["tcp", "websockets"])
def test_paho(gateway, user, channel, sender, version, transport):
    with paho_client(gateway, user, version, transport, channel) as (client, event):
        assert event() == "subscribed"
        for qos in range(3):
            client.publish(channel, b"\xff" * 200_000, qos).wait_for_publish(PATIENCE)
            assert event() == (b"\xff" * 200_000, qos)
        # Its own answers have all gone once this one has come.
        client.subscribe(channel, 2)
        assert event() == "subscribed"
    wait_until(lambda: not gateway.api.get(f"/v1/users/{user}")["online"])
    sender.publish(channel, "meanwhile", 2)
    with paho_client(gateway, user, version, transport, channel, entry=1) as (client, event):
        assert {event(), event()} == {"subscribed", (b"meanwhile", 2)}


@pytest.mark.parametrize("protocol", ["31", "311", "5"])
def test_mosquitto_pub_and_sub(gateway, user, channel, protocol):
    def run(command, *arguments, entry=0, password=None, **how):
        password = password or gateway.token(user, **EVERYTHING)
        usual = [
            "-h",
            "127.0.0.1",
            "-p",
            str(gateway.entries[entry].mqtt_port),
            "-V",
            protocol,
            "-u",
            "any",
            "-P",
            password,
        ]
        return subprocess.run([command, *usual, *arguments], capture_output=True, text=True, timeout=PATIENCE, **how)

    reading = ["-i", "reader", "-c", "-q", "2", "-t", f"{channel}/#"]
    assert run("mosquitto_sub", *reading, "-E").returncode == 0
    for qos in "12":
        assert run("mosquitto_pub", "-t", f"{channel}/{qos}", "-q", qos, "-m", f"m{qos}", entry=1).returncode == 0
    got = run("mosquitto_sub", *reading, "-C", "2", "-F", "%t %q %p", entry=1).stdout
    assert got.splitlines() == [f"{channel}/1 1 m1", f"{channel}/2 2 m2"]
    run("mosquitto_pub", "-t", channel, "-r", "-q", "1", "-m", "kept")
    assert run("mosquitto_sub", "-t", channel, "-C", "1", "-F", "%r %p").stdout == "1 kept\n"
    assert "authori" in run("mosquitto_pub", "-t", channel, "-n", password="wrong").stderr


@pytest.fixture(scope="session")
def mqtt_js(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mqtt-js")
    npm(
        "install",
        "--prefer-offline",
        "--no-audit",
        "--no-fund",
        "--no-package-lock",
        "--prefix",
        folder,
        MQTT_JS,
        cwd=folder,
    )
    return shutil.copy(Path(__file__).with_name("device.mjs"), folder)


def test_mqtt_js(gateway, mqtt_js, user, channel):
    heir, entry = connect(gateway, entry=1), gateway.entries[0]
    heir.subscribe(f"{channel}/will")
    urls = f"mqtt://127.0.0.1:{entry.mqtt_port}", f"ws://127.0.0.1:{entry.ws_port}/mqtt"
    command = ["node", mqtt_js, gateway.token(user, **EVERYTHING), channel, *urls]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    old, new = ([[f"{channel}/a", qos, str(qos), said] for qos in range(3)] for said in (None, {"k": "v"}))
    assert list(map(json.loads, result.stdout.splitlines())) == [*old, *new] * 2, result.stderr
    assert [heir.message().payload for _ in range(4)] == [b"gone"] * 4
