"""Strict YAML: a file becomes typed values, and every mistake is told with its line.

The wanted type decides what a scalar means, never YAML's own guess. So `3.10` stays "3.10" and
`no` stays "no".
"""

import datetime
import enum
import math
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from harness.base.errors import InputError, choose_from
from harness.base.files import read_text, shown

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 20
MAX_VALUES = 500_000  # with aliases expanded

T = TypeVar("T")
Key = str | int
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_UNCLOSED = "look for brackets that are never closed"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Invalid(Exception):
    """Raised by a struct's `__post_init__`. `keys` lead from the struct to the wrong value."""

    def __init__(self, message: str, fix: str, *keys: Key) -> None:
        super().__init__(message)
        self.message, self.fix, self.keys = message, fix, keys


@dataclass(frozen=True)
class Document(Generic[T]):
    name: str
    value: T
    node: Node

    def line(self, *keys: Key) -> int:
        return _line(_descend(self.node, keys))

    def error(self, message: str, fix: str, *keys: Key) -> InputError:
        return InputError(f"{self.name}:{self.line(*keys)}: {message}", fix)


def load(path: Path, shape: type[T]) -> Document[T]:
    return parse(read_text(path, MAX_BYTES), shown(path), shape)


def parse(text: str, name: str, shape: type[T]) -> Document[T]:
    """`shape` is made of structs, tuples, dicts, unions, enums, dates and plain scalars.

    An empty file reads as an empty list or mapping.
    """
    node = _compose(text, name)
    if node is None or _is_null(node):
        start = yaml.Mark(name, 0, 0, 0, None, 0)
        node = _node_kind(shape)("", [], start, start)
    return Document(name, _Reader(name).read(node, shape, "the file"), node)


def _compose(text: str, name: str) -> Node | None:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):  # composing recurses, so measure first
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH and event.start_mark:
                raise InputError(
                    f"{name}:{event.start_mark.line + 1}: nested more than {MAX_DEPTH} deep",
                    _UNCLOSED,
                )
        return yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, name) from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise InputError(
            f"{name}:{line}: a control character, which YAML does not allow",
            'remove it, or write it as an escape in double quotes, like "\\e"',
        ) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, name: str) -> InputError:
    lines = text.split("\n")
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    cause = " ".join(filter(None, [error.context, error.problem]))
    if re.match(r" *\t", lines[index]):
        cause, fix = "the line is indented with a tab", "indent with spaces"
    elif spaced := [at for at in (index, max(index - 1, 0)) if "\xa0" in lines[at]]:
        index = spaced[0]  # after a key, it shows only on the next line
        cause, fix = "the line holds a no-break space", "type a plain space instead"
    elif "nesting depth" in cause:  # libyaml reads ahead, and may meet its own limit first
        cause, fix = f"nested more than {MAX_DEPTH} deep", _UNCLOSED
    elif "alias" in cause:
        fix = "put a value that starts with * in quotes"
    elif "single document" in cause:
        fix = "remove the second '---'"
    else:
        fix = "check the indentation, and put a value that holds any of : # [ ] { } , in quotes"
    return InputError(f"{name}:{index + 1}: not valid YAML: {cause}", fix)


class _Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.budget = MAX_VALUES

    def error(self, node: Node, message: str, fix: str) -> InputError:
        return InputError(f"{self.name}:{_line(node)}: {message}", fix)

    def spend(self, node: Node, count: int) -> None:
        self.budget -= count
        if self.budget < 0:
            raise self.error(node, f"more than {MAX_VALUES:,} values", "use fewer aliases")

    def read(self, node: Node, shape: Any, what: str) -> Any:
        self.spend(node, 1)
        choices = _choices(shape)
        if _is_null(node):
            raise self.error(node, f"{what} has no value", "give it one, or remove it")
        if node.tag.startswith("!"):
            raise self.error(node, f"YAML reads {node.tag} as a tag", "put the value in quotes")
        shape = next((one for one in choices if isinstance(node, _node_kind(one))), None)
        if shape is None:
            raise self.wrong_kind(node, choices, what)
        if isinstance(node, ScalarNode):
            return self.scalar(node, shape, what)
        arguments = typing.get_args(shape)
        if isinstance(node, SequenceNode):
            return tuple(self.read(item, arguments[0], f"an item of {what}") for item in node.value)
        if not arguments:
            return self.struct(node, shape, what)
        return {
            self.read(key, arguments[0], f"a key of {what}"): self.read(
                value, arguments[1], f"'{name}'"
            )
            for name, (key, value) in self.pairs(node).items()
        }

    def wrong_kind(self, node: Node, choices: tuple[Any, ...], what: str) -> InputError:
        names = {ScalarNode: "a single value", SequenceNode: "a list", MappingNode: "a mapping"}
        kinds = [_node_kind(one) for one in choices]
        if ScalarNode in kinds:
            fix = "write one value, in quotes if it holds ': ' or starts with a bracket"
        elif SequenceNode not in kinds:
            fix = "write it as indented 'key: value' lines"
        elif isinstance(node, ScalarNode):
            fix = f"write [{node.value[:60]}]"
        else:
            fix = "start each item with '- '"
        wanted = " or ".join(names[kind] for kind in kinds)
        return self.error(node, f"{what} must be {wanted}, not {names[type(node)]}", fix)

    def scalar(self, node: ScalarNode, shape: Any, what: str) -> Any:
        text: str = node.value
        if issubclass(shape, enum.Enum):
            try:
                return shape(text.lower())
            except ValueError:
                fix = choose_from(text, [member.value for member in shape])
                raise self.error(node, f"{what} can't be '{text}'", fix) from None
        convert, noun, example = _SCALARS[shape]
        try:
            return convert(text)
        except (ValueError, KeyError):
            message = f"{what} must be {noun}, not '{text[:60]}'"
            raise self.error(node, message, f"write it like {example}") from None

    def struct(self, node: Node, shape: Any, what: str) -> Any:
        fields = _fields(shape)
        values = {}
        for name, (key, value) in self.pairs(node).items():
            if name not in fields:
                raise self.error(key, f"unknown key {name!r} in {what}", choose_from(name, fields))
            values[fields[name].name] = self.read(value, fields[name].type, f"'{name}'")
        for name, field in fields.items():
            if field.required and field.name not in values:
                raise self.error(node, f"{what} has no '{name}'", f"add a line '{name}: ...'")
        try:
            return shape(**values)
        except Invalid as invalid:
            raise self.error(_descend(node, invalid.keys), invalid.message, invalid.fix) from None

    def pairs(self, node: Node, depth: int = 0) -> dict[str, tuple[Node, Node]]:
        if not isinstance(node, MappingNode) or depth > MAX_DEPTH:
            raise self.error(node, "'<<' must merge another mapping", "write '<<: *anchor'")
        self.spend(node, len(node.value))
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self.error(key, "a key must be a single value", "put it in quotes")
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    merged = self.pairs(source, depth + 1) | merged
            elif key.value in own:
                first = _line(own[key.value][0])
                message = f"duplicate key '{key.value}', first given on line {first}"
                raise self.error(key, message, "merge the two, or remove one")
            else:
                own[key.value] = key, value
        return merged | own


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_SCALARS: dict[type, tuple[Callable[[str], Any], str, str]] = {
    str: (str, "text", "text"),
    int: (int, "a whole number", "12"),
    float: (_finite, "a number", "2.5"),
    bool: (lambda text: _BOOLEANS[text.lower()], "true or false", "true"),
    datetime.date: (datetime.date.fromisoformat, "a date as year-month-day", "2027-06-01"),
}


@cache
def _fields(shape: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(shape)}


def _choices(shape: Any) -> tuple[Any, ...]:
    """The members of a union, without annotations and without None."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin is typing.Annotated:
        return _choices(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return tuple(choice for member in arguments for choice in _choices(member))
    return () if shape is types.NoneType else (shape,)


def _node_kind(shape: Any) -> Any:
    origin = typing.get_origin(shape)
    if origin is tuple:
        return SequenceNode
    return MappingNode if origin is dict or issubclass(shape, msgspec.Struct) else ScalarNode


def _is_null(node: Node) -> bool:
    return node.tag.endswith(":null")


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _descend(node: Node, keys: tuple[Key, ...]) -> Node:
    """The node that `keys` lead to, or the last one on the way that exists."""
    for key in keys:
        if isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
        elif isinstance(node, MappingNode):
            node = next((value for name, value in node.value if name.value == str(key)), node)
    return node
