from random import Random

import pytest

from longline.common.topics import TopicTrie, matches, matches_any
from tests.unit.topic_model import CHANNELS, channels_of, random_filter


@pytest.mark.parametrize(
    ("channel_filter", "channel", "expected"),
    [
        ("sport/#", "sport", True),
        ("sport/+", "sport", False),
        ("sport/+", "sport/", True),
        ("+/+", "/finance", True),
        ("+", "/finance", False),
        ("#", "$SYS/load", False),
        ("+/load", "$SYS/load", False),
        ("$SYS/#", "$SYS/load", True),
        ("a/+", "a/$b", True),
    ],
)
def test_the_rules_of_mqtt(channel_filter, channel, expected):
    assert matches(channel_filter, channel) is expected
    assert matches_any(["other", channel_filter], channel) is expected


def test_matches_agrees_with_the_model():
    random = Random(1)
    for channel_filter in {random_filter(random) for _ in range(150)}:
        assert {name for name in CHANNELS if matches(channel_filter, name)} == channels_of(channel_filter)


@pytest.mark.parametrize("seed", range(5))
def test_the_trie_agrees_with_the_model_through_adds_and_discards(seed):
    random, trie, kept = Random(seed), TopicTrie(), set()
    for _ in range(300):
        pair = random.choice(sorted(kept)) if kept and random.random() < 0.3 else (random_filter(random), seed)
        pair = (pair[0], random.randrange(40)) if random.random() < 0.6 else pair
        if random.random() < 0.55:
            trie.add(*pair)
            kept.add(pair)
        else:
            trie.discard(*pair)
            kept.discard(pair)
        for name in random.sample(CHANNELS[:250], 4) + random.sample(CHANNELS, 2):
            assert trie.match(name) == {value for each, value in kept if name in channels_of(each)}
            assert trie.match(name) == {value for each, value in kept if matches(each, name)}
    for pair in sorted(kept):
        assert trie
        trie.discard(*pair)
    assert not trie


def test_the_deepest_name_needs_no_recursion():
    trie = TopicTrie()
    trie.add("/" * 1023 + "#", "deep")
    assert trie.match("/" * 1024) == {"deep"}
    trie.discard("/" * 1023 + "#", "deep")
    assert not trie
