import unicodedata
from random import Random

import pytest

from longline.common import names
from longline.common.errors import BadRequest

PIECES = [*"ab/+#$ é😀%", "/", "/+", "/#", "\n", "\x00", "\x7f", "\x85", "\ud83d", "x" * 126, "é" * 63, "😀" * 255]


def is_text(value, most_bytes):
    printable = all(unicodedata.category(character) not in ("Cc", "Cs") for character in value)
    return printable and 0 < len(value.encode()) <= most_bytes


def is_filter(value):
    *first, last = value.split("/")
    levels = [level for level in first if level != "+"] + ([] if last in ("+", "#") else [last])
    return is_text(value, 1024) and not set("".join(levels)) & set("+#")


RULES = {
    "user": (names.user_id, lambda value: is_text(value, 128) and value[0] != "$" and not set(value) & set("/+#")),
    "key": (names.message_key, lambda value: is_text(value, 256)),
    "device": (lambda value: names.label(value, "device"), lambda value: is_text(value, 128)),
    "channel": (names.channel_name, lambda value: is_text(value, 1024) and not set(value) & set("+#")),
    "filter": (lambda value: names.channel_filter(value, "filter"), is_filter),
}


@pytest.mark.parametrize("what", RULES)
def test_names_agree_with_their_documented_rules(what):
    check, is_valid = RULES[what]
    random = Random(what)
    for _ in range(3000):
        value = "".join(random.choices(PIECES, k=random.randint(0, 4)))
        if is_valid(value):
            assert check(value) == value
        else:
            with pytest.raises(BadRequest, match=what) as refusal:
                check(value)
            assert str(refusal.value).isprintable() and len(str(refusal.value)) < 200


@pytest.mark.parametrize("what", RULES)
@pytest.mark.parametrize("value", [None, True, 1.5, ["a"], {"a": 1}, b"a"])
def test_other_types_are_refused(what, value):
    with pytest.raises(BadRequest, match=what):
        RULES[what][0](value)


def test_an_integer_user_is_its_decimal_string():
    assert [names.user_id(number) for number in (0, -5, 2**64)] == ["0", "-5", "18446744073709551616"]
    with pytest.raises(BadRequest, match="longer than 128"):
        names.user_id(10**128)


def test_an_inbox_is_shown_under_one_name():
    assert names.as_shown(names.inbox_of("alice")) == "$inbox"
    assert names.as_shown("user/alice") == "user/alice"
