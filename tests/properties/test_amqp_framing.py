"""However an AMQP client's bytes are split, the same comes of them, and no bytes raise."""

from hypothesis import given
from hypothesis import strategies as st
from pamqp.commands import Basic

from tests.harness.amqp_frames import HEARTBEAT, METHOD, frame, message, method
from tests.properties.amqp_link import HANDSHAKE, Link
from tests.properties.seeded import seeded

NAMES = st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)
PROPERTIES = st.builds(Basic.Properties, headers=st.dictionaries(NAMES, VALUES, max_size=3), message_id=NAMES)
# Where a body takes one more frame.
BODIES = st.binary(max_size=20) | st.sampled_from([4087, 4088, 4089, 8176]).map(bytes)
MESSAGES = st.tuples(st.integers(1, 2), NAMES, NAMES, BODIES, PROPERTIES.map(Basic.Properties.marshal))
BETWEEN = st.sampled_from(
    [
        b"",
        frame(HEARTBEAT, 0, b""),
        frame(METHOD, 1, method("Queue.Declare", "q", arguments={"x-max-length": 5})),
        frame(METHOD, 2, method("Basic.Get", "q")) + frame(METHOD, 2, method("Basic.Ack", multiple=True)),
    ]
)
TRAFFIC = st.lists(st.tuples(MESSAGES, BETWEEN), min_size=1, max_size=4)
SPLITS = st.tuples(st.lists(st.integers(1, 12) | st.integers(1, 5000), min_size=1, max_size=5), st.integers(1, 4))


def encoded(traffic):
    return b"".join(message(*each) + between for each, between in traffic)


@seeded
@given(TRAFFIC, SPLITS)
def test_any_split_gives_the_messages_that_were_sent(traffic, split):
    link = Link(HANDSHAKE + encoded(traffic), *split)
    sent = [((name.encode(), key.encode(), described), body) for (_, name, key, body, described), _ in traffic]
    assert (link.published, link.hangup, link.said) == (sent, None, Link(HANDSHAKE + encoded(traffic)).said)


@seeded
@given(TRAFFIC, SPLITS, st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=3))
def test_damaged_bytes_have_one_outcome_however_they_are_split(traffic, split, damage):
    data = bytearray(encoded(traffic))
    for at, byte in damage:
        data[at % len(data)] = byte
    whole, pieces = Link(HANDSHAKE + data), Link(HANDSHAKE + data, *split)
    assert (whole.published, whole.hangup) == (pieces.published, pieces.hangup)
