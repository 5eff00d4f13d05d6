"""Reads YAML strictly: a file becomes typed values, and every mistake is reported with its line.

The expected type decides what a scalar means, never YAML's own guess. So `3.10` stays "3.10" and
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
#: A value counts once for each alias that repeats it.
MAX_VALUES = 500_000

T = TypeVar("T")
#: A step into a document is a mapping's key or a position in a list.
Key = str | int
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_UNCLOSED = "look for brackets that are never closed"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Invalid(Exception):
    """A wrong value that a struct's `__post_init__` found. The reader adds the file and the line.

    `keys` lead from the struct to the value.
    """

    def __init__(self, message: str, fix: str, *keys: Key) -> None:
        super().__init__(message)
        self.message, self.fix, self.keys = message, fix, keys


@dataclass(frozen=True)
class Document(Generic[T]):
    """The typed value of a YAML file, with the nodes that say on which line each part is."""

    name: str
    value: T
    node: Node

    def line(self, *keys: Key) -> int:
        """Return the line of the value that `keys` lead to from the top of the file."""
        return _line(_descend(self.node, keys))

    def error(self, message: str, fix: str, *keys: Key) -> InputError:
        """Return an error that points to the line of the value that `keys` lead to."""
        return InputError(f"{self.name}:{self.line(*keys)}: {message}", fix)


def load(path: Path, shape: type[T]) -> Document[T]:
    """Read a YAML file as a value of the type `shape`. See `parse`."""
    return parse(read_text(path, MAX_BYTES), shown(path), shape)


def parse(text: str, name: str, shape: type[T]) -> Document[T]:
    """Read YAML text as a value of the type `shape`. Errors call the text `name`.

    `shape` is made of structs, tuples, dicts, unions, enums, dates and plain scalars. An empty
    file reads as an empty list or mapping.
    """
    node = compose(text, name)
    if node is None or _is_null(node):
        start = yaml.Mark(name, 0, 0, 0, None, 0)
        node = _node_kind(shape)("", [], start, start)
    return Document(name, _Reader(name).read(node, shape, "the file"), node)


def compose(text: str, name: str) -> Node | None:
    """Parse the text into a tree of nodes, which is None for an empty file."""
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):  # Composing recurses, so check the depth first.
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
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
    """Reword an error of PyYAML, with a fix for the mistake that most likely caused it."""
    lines = text.split("\n")
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    cause = " ".join(filter(None, [error.context, error.problem]))
    if re.match(r" *\t", lines[index]):
        cause, fix = "the line is indented with a tab", "indent with spaces"
    elif spaced := [at for at in (index, max(index - 1, 0)) if "\xa0" in lines[at]]:
        index = spaced[0]  # After a key, YAML notices it only on the next line.
        cause, fix = "the line holds a no-break space", "type a plain space instead"
    elif "nesting depth" in cause:  # libyaml reads ahead, and may meet its own limit first.
        cause, fix = f"nested more than {MAX_DEPTH} deep", _UNCLOSED
    elif "alias" in cause:
        fix = "put a value that starts with * in quotes"
    elif "single document" in cause:
        fix = "remove the second '---'"
    else:
        fix = "check the indentation, and put a value that holds any of : # [ ] { } , in quotes"
    return InputError(f"{name}:{index + 1}: not valid YAML: {cause}", fix)


class _Reader:
    """Turns a tree of nodes into a typed value, by walking the tree and the type together.

    The kind of a node, which is scalar, list or mapping, picks the member of a union. Each method
    takes `what`, the phrase by which an error names the node. An alias shares its anchor's node, so
    a small file can stand for a huge value. The reader therefore counts the values that it visits.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.values_left = MAX_VALUES

    def error(self, node: Node, message: str, fix: str) -> InputError:
        return InputError(f"{self.name}:{_line(node)}: {message}", fix)

    def count_values(self, node: Node, count: int) -> None:
        self.values_left -= count
        if self.values_left < 0:
            raise self.error(node, f"more than {MAX_VALUES:,} values", "use fewer aliases")

    def read(self, node: Node, shape: Any, what: str) -> Any:
        """Return the value of a node, as the type `shape`."""
        self.count_values(node, 1)
        choices = _union_members(shape)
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
        """Return the error for a node that is of none of the kinds that `choices` allow."""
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
        expected = " or ".join(names[kind] for kind in kinds)
        return self.error(node, f"{what} must be {expected}, not {names[type(node)]}", fix)

    def scalar(self, node: ScalarNode, shape: Any, what: str) -> Any:
        """Convert the text of a scalar to an enum's member, or to a type of `_SCALARS`."""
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
        """Build a struct from a mapping, and refuse keys that are unknown or missing."""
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
        """Return the key's and the value's node for each key of a mapping, with `<<` merged in.

        The mapping's own keys win over merged ones, and the first merged mapping over later ones.
        """
        if not isinstance(node, MappingNode) or depth > MAX_DEPTH:
            raise self.error(node, "'<<' must merge another mapping", "write '<<: *anchor'")
        self.count_values(node, len(node.value))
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
    """Read a number, and refuse infinity and NaN."""
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


#: Each scalar type has its converter, its name in messages and an example.
_SCALARS: dict[type, tuple[Callable[[str], Any], str, str]] = {
    str: (str, "text", "text"),
    int: (int, "a whole number", "12"),
    float: (_finite, "a number", "2.5"),
    bool: (lambda text: _BOOLEANS[text.lower()], "true or false", "true"),
    datetime.date: (datetime.date.fromisoformat, "a date as year-month-day", "2027-06-01"),
}


@cache
def _fields(shape: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    """Return the fields of a struct, by the key that each has in a file."""
    return {field.encode_name: field for field in msgspec.structs.fields(shape)}


def _union_members(shape: Any) -> tuple[Any, ...]:
    """Return the members of a union, or else the type alone, without annotations or None."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin is typing.Annotated:
        return _union_members(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return tuple(choice for member in arguments for choice in _union_members(member))
    return () if shape is types.NoneType else (shape,)


def _node_kind(shape: Any) -> Any:
    """Return the class of node that a value of this type is written as."""
    origin = typing.get_origin(shape)
    if origin is tuple:
        return SequenceNode
    return MappingNode if origin is dict or issubclass(shape, msgspec.Struct) else ScalarNode


def _is_null(node: Node) -> bool:
    return node.tag.endswith(":null")


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _descend(node: Node, keys: tuple[Key, ...]) -> Node:
    """Return the node that `keys` lead to, or the last one on the way that exists."""
    for key in keys:
        if isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
        elif isinstance(node, MappingNode):
            node = _Reader("").pairs(node).get(str(key), (node, node))[1]
    return node
