"""No numbered statement has been passed over."""

import importlib
from pathlib import Path

from tests.mqtt.statements import NAMED, expand

# Chapters 1 to 6.
ALL = {
    4: """1.5.3-1..3 2.2.2-1..2 2.3.1-1..7 3.1.0-1..2 3.1.2-1..24 3.1.3-1..11 3.1.4-1..5 3.2.0-1 3.2.2-1..6 3.3.1-1..12
        3.3.2-1..3 3.3.4-1 3.3.5-1..2 3.6.1-1 3.8.1-1 3.8.3-1..4 3.8.4-1..6 3.9.3-1..2 3.10.1-1 3.10.3-1..2 3.10.4-1..6
        3.12.4-1 3.14.1-1 3.14.4-1..3 4.1.0-1..2 4.3.1-1 4.3.2-1..2 4.3.3-1..2 4.4.0-1 4.5.0-1..2 4.6.0-1..6 4.7.1-1..3
        4.7.2-1 4.7.3-1..4 4.8.0-1..2 6.0.0-1..4""",
    5: """1.5.4-1..3 1.5.5-1 1.5.7-1 2.1.3-1 2.2.1-2..6 2.2.2-1 3.1.0-1..2 3.1.2-1..30 3.1.3-1..12 3.1.4-1..6 3.2.0-1..2
        3.2.2-1..22 3.3.1-1..13 3.3.2-1..20 3.3.4-1..10 3.4.2-1..3 3.5.2-1..3 3.6.1-1 3.6.2-1..3 3.7.2-1..3 3.8.1-1
        3.8.3-1..5 3.8.4-1..8 3.9.2-1..2 3.9.3-1..2 3.10.1-1 3.10.3-1..2 3.10.4-1..6 3.11.2-1..2 3.11.3-1..2 3.12.4-1
        3.14.0-1 3.14.1-1 3.14.2-1..4 3.14.4-1..3 3.15.1-1 3.15.2-1..3 4.1.0-1..2 4.2.0-1 4.3.1-1 4.3.2-1..5 4.3.3-1..13
        4.4.0-1..2 4.5.0-1..2 4.6.0-1..6 4.7.0-1 4.7.1-1..2 4.7.2-1 4.7.3-1..4 4.8.2-1..6 4.9.0-1..3 4.12.0-1..7
        4.12.1-1..2 4.13.1-1 4.13.2-1 6.0.0-1..4""",
}
UNTESTED = {
    4: {"they bind only clients": "2.3.1-2,3 3.1.2-23 3.14.4-1,2 4.5.0-2 4.6.0-1..4"},
    5: {
        "they bind only clients": "3.1.2-20,21,30 3.2.2-4,5,11,14,18,21 3.3.2-10 3.3.4-8 4.5.0-2 4.6.0-1..4 4.12.0-3",
        "they are for a server without QoS 2 or retained messages": "3.2.2-9,10,12,13",
        "they are for a server that sends a copy for each subscription": "3.3.4-5",
        "they are for a server that has an authentication method": "3.15.2-1..3 4.12.0-2,4,5 4.12.1-1,2",
        "they are for a server that grants QoS 2 to a shared subscription": "4.8.2-4,5",
    },
}


def test_each_is_named_by_a_test_or_has_a_reason_not_to_be(version):
    for path in Path(__file__).parent.glob("test_*.py"):
        importlib.import_module(f"tests.mqtt.{path.stem}")
    assert set(expand(ALL[version])) - set(expand(" ".join(UNTESTED[version].values()))) == NAMED[version]
