"""The numbered statements of both specifications. A test names those that it checks, and runs for their versions."""

import pytest

NAMED = {4: set(), 5: set()}


def expand(text):
    """In `3.1.2-4,6..8 4.4.0-1` there are five."""
    for section, numbers in (word.split("-") for word in text.split()):
        for first, _, last in (span.partition("..") for span in numbers.split(",")):
            yield from (f"MQTT-{section}-{number}" for number in range(int(first), int(last or first) + 1))


def cases(v3, v5, *values, label=""):
    """Parameters for each version that has a text, if only an empty one."""
    found = []
    for version, name, text in (4, "3.1.1", v3), (5, "5", v5):
        if text is not None:
            NAMED[version].update(ids := list(expand(text)))
            found.append(pytest.param(version, *values, id=" ".join(filter(None, (name, label, *ids)))))
    return found


def checks(v3=None, v5=None):
    return pytest.mark.parametrize("version", cases(v3, v5))
