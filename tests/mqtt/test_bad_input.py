"""Each packet that the specifications forbid gets its reason code in version 5, and a close in 3.1.1."""

import pytest

from tests.harness import EVERYTHING, unique
from tests.harness.mqtt import connect, dial, packet, properties, string, varint
from tests.mqtt.statements import cases, checks

MALFORMED, PROTOCOL, BAD_TOPIC, BAD_ALIAS, TOO_LARGE, QUOTA = 0x81, 0x82, 0x90, 0x94, 0x95, 0x97
ID, NOT_UTF8, SURROGATE = b"\0\1", b"\xc3\x28", b"\xed\xa0\x80"


def publish(*arguments, **keywords):
    return lambda client: client.publish_packet(*arguments, **keywords)


def subscribe(*parts, first=0x82, id=ID, **values):
    return lambda client: packet(first, id, client.properties(values), *parts)


def unsubscribe(*parts, first=0xA2, id=ID):
    return subscribe(*parts, first=first, id=id)


def raw(data):
    return lambda client: data


# What it is, its statements in 3.1.1 and in 5, the bytes, and the reason.
AFTER_CONNECT = [
    ("not UTF-8", "1.5.3-1 3.3.2-1 4.8.0-1", "1.5.4-1 3.3.2-1 4.13.1-1 4.13.2-1", publish(NOT_UTF8), MALFORMED),
    ("surrogate", "1.5.3-1", "1.5.4-1", publish(SURROGATE, qos=2), MALFORMED),
    ("null", "1.5.3-2 4.7.3-2", "1.5.4-2 4.7.3-2", publish("a\0b"), MALFORMED),
    ("length of five bytes", "", "1.5.5-1", raw(b"\x30\xff\xff\xff\xff\x01"), MALFORMED),
    ("padded length", None, "1.5.5-1", raw(b"\xc0\x80\0"), MALFORMED),
    ("user property", None, "1.5.7-1", publish("a", user=("a", NOT_UTF8)), MALFORMED),
    ("type 0", "2.2.2-1", "2.1.3-1", raw(b"\0\0"), MALFORMED),
    ("flags of PINGREQ", "2.2.2-1,2", "2.1.3-1", raw(b"\xc1\0"), MALFORMED),
    ("flags of PUBACK", "2.2.2-2", "2.1.3-1", raw(b"\x42\2\0\1"), MALFORMED),
    ("flags of PUBREL", "3.6.1-1", "3.6.1-1", raw(b"\x60\2\0\1"), MALFORMED),
    ("flags of SUBSCRIBE", "3.8.1-1", "3.8.1-1", subscribe(string("a"), b"\0", first=0x80), MALFORMED),
    ("flags of UNSUBSCRIBE", "3.10.1-1", "3.10.1-1", unsubscribe(string("a"), first=0xA0), MALFORMED),
    ("flags of DISCONNECT", "3.14.1-1", "3.14.1-1", raw(b"\xe1\0"), MALFORMED),
    ("flags of AUTH", "2.2.2-2", "3.15.1-1", raw(b"\xf1\0"), MALFORMED),
    ("AUTH", "", "4.12.0-7", raw(b"\xf0\0"), PROTOCOL),
    ("a server's packet", "", "", raw(b"\xd0\0"), PROTOCOL),
    ("second CONNECT", "3.1.0-2", "3.1.0-2", lambda client: client.connect_packet("again"), PROTOCOL),
    ("PINGREQ with a body", "", "", raw(b"\xc0\1\0"), MALFORMED),
    ("short PUBACK", "", "", raw(b"\x40\1\1"), MALFORMED),
    ("empty PUBLISH", "", "", raw(b"\x30\0"), MALFORMED),
    ("topic past the end", "", "", raw(b"\x30\3\0\5a"), MALFORMED),
    ("no length of properties", None, "2.2.2-1", raw(b"\x30\3\0\1a"), MALFORMED),
    ("id 0 at QoS 1", "2.3.1-1", "2.2.1-3", publish("a", qos=1, id=0), PROTOCOL),
    ("id 0 at QoS 2", "2.3.1-1", "2.2.1-3", publish("a", qos=2, id=0), PROTOCOL),
    ("id 0 of SUBSCRIBE", "2.3.1-1", "2.2.1-3", subscribe(string("a"), b"\0", id=b"\0\0"), PROTOCOL),
    ("id 0 of UNSUBSCRIBE", "2.3.1-1", "2.2.1-3", unsubscribe(string("a"), id=b"\0\0"), PROTOCOL),
    ("DUP at QoS 0", "3.3.1-2", "3.3.1-2", publish("a", dup=True), MALFORMED),
    ("QoS 3", "3.3.1-4", "3.3.1-4", publish("a", qos=3), MALFORMED),
    ("+ in a topic", "3.3.2-2 4.7.1-1", "3.3.2-2 4.7.0-1", publish("a/+"), BAD_TOPIC),
    ("# in a topic", "3.3.2-2", "3.3.2-2", publish("#", qos=2), BAD_TOPIC),
    ("empty topic", "4.7.3-1", "4.7.3-1", publish(""), PROTOCOL),
    ("alias 0", None, "3.3.2-8", publish("a", alias=0), BAD_ALIAS),
    ("alias too high", None, "3.3.2-9 3.2.2-17", publish("a", alias=65), BAD_ALIAS),
    ("alias not set", None, "3.3.2-7", publish("", alias=1), PROTOCOL),
    ("response topic", None, "3.3.2-13", publish("a", response_topic=NOT_UTF8), MALFORMED),
    ("wild response topic", None, "3.3.2-14", publish("a", response_topic="b/#"), PROTOCOL),
    ("content type", None, "3.3.2-19", publish("a", content_type=NOT_UTF8), MALFORMED),
    ("subscription id in PUBLISH", None, "3.3.4-6", publish("a", subscription_id=1), PROTOCOL),
    ("payload format 2", None, "", publish("a", payload_format=2), PROTOCOL),
    ("a property twice", None, "", publish("a", expiry=[1, 1]), PROTOCOL),
    ("a property astray", None, "", publish("a", will_delay=1), MALFORMED),
    ("reason of PUBACK", None, "3.4.2-1", raw(b"\x40\3\0\1\1"), PROTOCOL),
    ("reason of PUBREC", None, "3.5.2-1", raw(b"\x50\3\0\1\x92"), PROTOCOL),
    ("reason of PUBREL", None, "3.6.2-1", raw(b"\x62\3\0\1\x80"), PROTOCOL),
    ("reason of PUBCOMP", None, "3.7.2-1", raw(b"\x70\3\0\1\x10"), PROTOCOL),
    ("reason of DISCONNECT", None, "3.14.2-1", raw(b"\xe0\1\1"), PROTOCOL),
    ("a session prolonged from 0", None, "", raw(packet(0xE0, b"\0", properties(session_expiry=1))), PROTOCOL),
    ("filter", "3.8.3-1", "3.8.3-1", subscribe(string(NOT_UTF8), b"\0"), MALFORMED),
    ("no filter", "3.8.3-3", "3.8.3-2", subscribe(), PROTOCOL),
    ("no options", "", "", subscribe(string("a")), MALFORMED),
    ("reserved options", "3.8.3-4", "3.8.3-5", subscribe(string("a"), b"\x40"), MALFORMED),
    ("options of version 5", "3.8.3-4", None, subscribe(string("a"), b"\4"), MALFORMED),
    ("subscribing at QoS 3", "3.8.3-4", "", subscribe(string("a"), b"\3"), PROTOCOL),
    ("retain handling 3", None, "", subscribe(string("a"), b"\x30"), PROTOCOL),
    ("subscription id 0", None, "", subscribe(string("a"), b"\0", subscription_id=0), PROTOCOL),
    ("shared and No Local", None, "3.8.3-4", subscribe(string("$share/g/a"), b"\4"), PROTOCOL),
    ("empty filter", "4.7.3-1", "4.7.3-1", subscribe(string(""), b"\0"), MALFORMED),
    ("# not last", "4.7.1-2", "4.7.1-1", subscribe(string("a/#/b"), b"\0"), MALFORMED),
    ("# not alone", "4.7.1-2", "4.7.1-1", subscribe(string("a#"), b"\0"), MALFORMED),
    ("+ not alone", "4.7.1-3", "4.7.1-2", subscribe(string("a+/b"), b"\0"), MALFORMED),
    ("no group", "", "4.8.2-1", subscribe(string("$share//a"), b"\0"), PROTOCOL),
    ("wild group", "", "4.8.2-2", subscribe(string("$share/+/a"), b"\0"), PROTOCOL),
    ("only a group", "", "4.8.2-2", subscribe(string("$share/g"), b"\0"), PROTOCOL),
    ("filter of UNSUBSCRIBE", "3.10.3-1", "3.10.3-1", unsubscribe(string(NOT_UTF8)), MALFORMED),
    ("unsubscribing from nothing", "3.10.3-2", "3.10.3-2", unsubscribe(), PROTOCOL),
    ("only the header of a huge packet", "", "3.2.2-15", raw(b"\x30" + varint(2_000_000)), TOO_LARGE),
    ("payload too large", "", "", publish("a", bytes(2**20 + 1)), TOO_LARGE),
    ("properties too large", None, "", publish("a", user=[("", "")] * 14_000), TOO_LARGE),
    ("too many filters", "", "", subscribe(*[string("a") + b"\0"] * 5000), QUOTA),
]


def hello(flags, *payload, name="MQTT", first=0x10, **values):
    return lambda client: packet(
        first, string(name), bytes([client.version, flags, 0, 0]), client.properties(values), *payload
    )


def with_will(topic, flags=0x06):
    return lambda client: hello(flags, string("id"), client.properties({}), string(topic), string("bye"))(client)


CLIENT = string("id")
AS_CONNECT = [
    ("another packet first", "3.1.0-1", "3.1.0-1 3.14.0-1", raw(b"\xc0\0"), None),
    ("flags", "2.2.2-2", "2.1.3-1", hello(2, CLIENT, first=0x11), None),
    ("protocol name", "3.1.2-1", "3.1.2-1", hello(2, CLIENT, name="HTTP"), None),
    ("only the header of a large one", "", "", raw(b"\x10" + varint(70_000)), None),
    ("reserved flag", "3.1.2-3 3.1.4-1 3.2.2-6", "3.1.2-3 3.1.4-1 3.2.2-7,8", hello(3, CLIENT), MALFORMED),
    ("will missing", "3.1.2-9", "3.1.2-9", hello(0x06, CLIENT), MALFORMED),
    ("will unannounced", "3.1.2-11", "", with_will("a", 0x02), MALFORMED),
    ("QoS of no will", "3.1.2-13", "3.1.2-11", hello(0x0A, CLIENT), MALFORMED),
    ("will at QoS 3", "3.1.2-14", "3.1.2-12", with_will("a", 0x1E), MALFORMED),
    ("retain of no will", "3.1.2-15", "3.1.2-13", hello(0x22, CLIENT), MALFORMED),
    ("name unannounced", "3.1.2-18", "3.1.2-16", hello(2, CLIENT, string("a")), MALFORMED),
    ("name missing", "3.1.2-19", "3.1.2-17", hello(0x82, CLIENT), MALFORMED),
    ("password unannounced", "3.1.2-20", "3.1.2-18", hello(0x82, CLIENT, string("a"), string("b")), MALFORMED),
    ("password missing", "3.1.2-21", "3.1.2-19", hello(0xC2, CLIENT, string("a")), MALFORMED),
    ("password without a name", "3.1.2-22", None, hello(0x42, CLIENT, string("b")), MALFORMED),
    ("client id missing", "3.1.3-3", "3.1.3-3", hello(2), MALFORMED),
    ("client id", "3.1.3-4", "3.1.3-4", hello(2, string(NOT_UTF8)), MALFORMED),
    ("will topic", "3.1.3-10", "3.1.3-11", with_will(NOT_UTF8), MALFORMED),
    ("wild will topic", "4.7.1-1", "4.7.0-1", with_will("a/#"), BAD_TOPIC),
    ("user name", "3.1.3-11", "3.1.3-12", hello(0x82, CLIENT, string(NOT_UTF8)), MALFORMED),
    ("receive maximum 0", None, "", hello(2, CLIENT, receive_maximum=0), PROTOCOL),
    ("maximum packet 0", None, "", hello(2, CLIENT, maximum_packet=0), PROTOCOL),
    ("problem information 2", None, "", hello(2, CLIENT, request_problems=2), PROTOCOL),
    ("authentication method", None, "4.12.0-1", hello(2, CLIENT, authentication_method="SCRAM-SHA-1"), 0x8C),
    ("authentication data", None, "", hello(2, CLIENT, authentication_data="a"), PROTOCOL),
]


def each_of(table):
    rows = [case for label, v3, v5, *rest in table for case in cases(v3, v5, *rest, label=label)]
    return pytest.mark.parametrize(("version", "make", "reason"), rows)


@each_of(AFTER_CONNECT)
def test_a_bad_packet(gateway, version, make, reason):
    client = connect(gateway, version=version)
    client.send(make(client))
    if version == 5:
        farewell = client.read()
        assert (farewell.kind, farewell.reason, list(farewell.properties)) == ("DISCONNECT", reason, ["reason_string"])
    assert client.read() is None


@each_of(AS_CONNECT)
def test_a_bad_connect(gateway, version, make, reason):
    client = dial(gateway, version=version)
    client.send(make(client))
    if version == 5 and reason:
        connack = client.read()
        assert (connack.kind, connack.reason, connack.present) == ("CONNACK", reason, 0)
    assert client.read() is None


def test_all_of_them_harm_no_one_else(gateway, channel, sender):
    bystander = connect(gateway)
    bystander.subscribe(channel, qos=1)
    for *_, v5, make, _ in AFTER_CONNECT:
        client = connect(gateway, version=4 if v5 is None else 5)
        client.send(
            client.publish_packet(channel, "before", 1) + make(client) + client.publish_packet(channel, "after")
        )
        client.ending()
    assert [got.payload for got in bystander.until_marker(sender, channel)] == [b"before"] * len(AFTER_CONNECT)
    assert not any("a protocol failed" in entry.log for entry in gateway.entries)


@checks(v3="3.1.2-2", v5="3.1.2-2")
def test_an_unknown_version_is_told_so_in_the_oldest_words(gateway, version):
    client = dial(gateway, version=4)
    client.send(packet(0x10, string("MQTT"), bytes([version + 2, 2, 0, 0]), CLIENT))
    assert client.ending() == 1


@checks(v3="3.1.3-7..9", v5="3.1.3-8")
def test_a_client_id_that_cannot_be_had(gateway, user, version):
    for client_id in ("x" * 129, "tab\t", *[""] * (version == 4)):
        client = dial(gateway, version=version)
        assert client.connect(client_id, gateway.token(user), clean=False).reason == {4: 2, 5: 0x85}[version]
        assert client.read() is None


@checks(v3="3.1.4-5 3.2.2-4,5", v5="3.1.4-2,6 3.2.2-6")
@pytest.mark.parametrize("password", [None, "", "wrong", b"\xff\0", "expired"])
def test_nothing_behind_a_refused_connect_is_done(gateway, user, channel, version, password):
    connect(gateway, user, "d", persistent=True).disconnect()
    token = gateway.token(user, seconds=-100, **EVERYTHING) if password == "expired" else password
    client = dial(gateway, version=version)
    client.send(client.connect_packet("d", token, clean=False) + client.publish_packet(channel, "x", 1))
    connack = client.expect("CONNACK")
    assert (connack.reason, connack.present) == ({4: 5, 5: 0x87}[version] - (password == "expired"), 0)
    assert client.read() is None
    assert gateway.api.get("/v1/history", channel=channel)["messages"] == []


@checks(v3="4.7.3-3", v5="4.7.3-3")
def test_names_that_mqtt_allows_and_channels_do_not(gateway, version):
    client, refusal = connect(gateway, version=version), {4: 0x80, 5: 0x8F}[version]
    names = "x" * 1024, "x" * 1025, "+/" * 30_000 + "x", "a\nb", f"$share/{'g' * 2000}/a", "$share/a\nb/c"
    assert client.subscribe(*names) == [0] + [refusal] * 5
    client.send(client.publish_packet("x" * 65_535, "x", 1))
    assert client.expect("PUBACK").reason == BAD_TOPIC if version == 5 else client.read() is None


def test_a_padded_length_is_valid_in_3_1_1(gateway):
    client = connect(gateway, version=4)
    client.send(b"\xc0\x80\x80\0")
    client.expect("PINGRESP")


@checks(v5="3.3.4-7")
def test_the_receive_maximum_is_enforced(gateway, version):
    client, topic = dial(gateway), unique("flood")
    most = client.connect("", gateway.settings["api_key"]).properties["receive_maximum"]
    client.send(b"".join(client.publish_packet(topic, "x", 2) for _ in range(most)))
    assert [client.expect("PUBREC").id for _ in range(most)] == list(range(1, most + 1))
    client.send(client.publish_packet(topic, "x", 1))
    assert client.ending() == 0x93


@pytest.mark.parametrize(("qos", "answer"), [(1, "PUBREC"), (2, "PUBACK"), (2, "PUBCOMP")])
def test_the_wrong_answer_to_a_message(gateway, channel, sender, qos, answer):
    client = connect(gateway)
    client.subscribe(channel, qos=qos)
    sender.publish(channel, "x", qos)
    client.answer(answer, client.message(ack=False).id)
    assert client.ending() == PROTOCOL
