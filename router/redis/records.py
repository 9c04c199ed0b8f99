"""Named fields between Python and Lua. Redis passes only lists, so a NamedTuple gives each position its name.

From Python to Lua, a field typed `int` or `float` arrives as a number, `bool` as a boolean, and one that may be None as
nil when it is None or empty. A last field that is a `Sequence` takes any number of values.

From Lua to Python, `str` is decoded, and a field that the script leaves out has its default, or else is None. A field
may itself be a record, or a list of records.
"""

from collections.abc import Callable, Sequence
from functools import partial
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from longline.router.redis.server import Command

Convert = Callable[[Any], Any]


class _Field(NamedTuple):
    name: str
    kind: Any
    is_optional: bool

    @property
    def is_list(self) -> bool:
        return get_origin(self.kind) in (Sequence, list)


def _fields_of(record: Any) -> list[_Field]:
    plain = get_origin(record) or record
    given = dict(zip(getattr(plain, "__parameters__", ()), get_args(record), strict=False))
    fields = []
    for name, hint in get_type_hints(plain).items():
        hint = given.get(hint, hint)
        choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        kind = str if get_origin(choices[0]) is Literal else choices[0]
        fields.append(_Field(name, kind, NoneType in choices))
    return fields


def _is_record(kind: Any) -> bool:
    return hasattr(get_origin(kind) or kind, "_fields")


class Arguments:
    """`lua` is a Lua function that makes a table of what `pack` gives, which is a stretch of a list."""

    def __init__(self, record: Any) -> None:
        fields = _fields_of(record)
        self._has_rest = fields[-1].is_list
        self._flags = [at for at, field in enumerate(fields) if field.kind is bool]
        self._optional = [at for at, field in enumerate(fields) if field.is_optional]
        members = ", ".join(f"{field.name} = {self._read(field, f'from + {at}')}" for at, field in enumerate(fields))
        self.lua = f"function(list, from, to) return {{{members}}} end"

    def pack(self, record: tuple[Any, ...]) -> Command:
        values = [*record[:-1], *record[-1]] if self._has_rest else list(record)
        for at in self._flags:
            values[at] = 1 if values[at] else 0
        for at in self._optional:
            if values[at] is None:
                values[at] = ""
        return tuple(values)

    @staticmethod
    def _read(field: _Field, at: str) -> str:
        if field.is_list:
            return f"sublist(list, {at}, to)"
        if field.kind is bool:
            return f"list[{at}] == '1'"
        if field.kind in (int, float):
            return f"tonumber(list[{at}])"
        return f"list[{at}] ~= '' and list[{at}] or nil" if field.is_optional else f"list[{at}]"


class Result:
    """`lua` is a Lua function that makes a list of a table, for `unpack`. Both pass a missing record on as missing."""

    def __init__(self, record: Any) -> None:
        self._record = get_origin(record) or record
        self._conversions: list[tuple[int, Convert]] = []
        members, inner_functions = [], ""
        for at, field in enumerate(_fields_of(record)):
            value, kind = f"named.{field.name}", get_args(field.kind)[0] if field.is_list else field.kind
            convert: Convert | None = {bool: bool, str: _text}.get(kind)
            if _is_record(kind):
                inner = Result(kind)
                inner_functions += f"local inner_{at} = {inner.lua} "
                value = f"mapped({value}, inner_{at})" if field.is_list else f"inner_{at}({value})"
                convert = inner.unpack
            if convert:
                self._conversions.append((at, partial(_each, convert) if field.is_list else convert))
            members.append(f"{value} or {_in_lua(self._record._field_defaults.get(field.name))}")
        function = f"function(named) return named and {{{', '.join(members)}}} or false end"
        self.lua: str = f"(function() {inner_functions}return {function} end)()" if inner_functions else function

    def unpack(self, values: Any) -> Any:
        """A script may give a string in a record's place, which costs less, for its caller to read."""
        if type(values) is not list:
            return values
        for at, convert in self._conversions:
            values[at] = convert(values[at])
        return tuple.__new__(self._record, values)


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()


def _each(convert: Convert, values: list[Any]) -> list[Any]:
    return values and list(map(convert, values))


def _in_lua(default: object) -> str:
    if default is None or default is False:
        return "false"
    if isinstance(default, int):
        return str(default)
    assert not default, "a default is a number, or empty"
    return "{}" if isinstance(default, tuple) else "''"
