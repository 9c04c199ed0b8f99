"""The files in scenarios/: what clients do, and indented below each step what they then hear.

## A title
declare("$q")                         A step is Python, with the words in stage.py. `$` makes a name unique.
    declare-ok $q 0 0                 Both brokers answer this.
b2 get("$q")                          On channel 2 of connection b. The usual is a1. Both open when first used.
    rabbitmq: b2 get-empty            Only one of them answers this.
"""

from pathlib import Path
from typing import NamedTuple

FILES = sorted(Path(__file__).with_name("scenarios").glob("*.txt"))
_INDENT, _RABBIT, _LONGLINE = "    ", "rabbitmq: ", "longline: "


class Step(NamedTuple):
    action: str
    rabbitmq: list[str]
    longline: list[str]

    def lines(self):
        yield self.action
        if self.rabbitmq == self.longline:
            yield from (_INDENT + line for line in self.rabbitmq)
        else:
            yield from (_INDENT + _RABBIT + line for line in self.rabbitmq)
            yield from (_INDENT + _LONGLINE + line for line in self.longline)


class Scenario(NamedTuple):
    title: str
    steps: list[Step]

    @property
    def actions(self):
        return [step.action for step in self.steps]

    @property
    def differs(self):
        return any(step.rabbitmq != step.longline for step in self.steps)

    def __str__(self):
        return "\n".join([f"## {self.title}", *[line for step in self.steps for line in step.lines()], ""])


def read(path):
    scenarios = []
    for line in filter(None, path.read_text().splitlines()):
        if line.startswith("## "):
            scenarios.append(Scenario(line[3:], []))
        elif not line.startswith(_INDENT):
            scenarios[-1].steps.append(Step(line, [], []))
        else:
            step, answer = scenarios[-1].steps[-1], line.strip()
            if not answer.startswith(_LONGLINE):
                step.rabbitmq.append(answer.removeprefix(_RABBIT))
            if not answer.startswith(_RABBIT):
                step.longline.append(answer.removeprefix(_LONGLINE))
    return scenarios


def write(path, scenarios):
    path.write_text("\n".join(map(str, scenarios)))
