"""Evaluates the expressions of GitHub Actions, as GitHub's documentation describes them.

It takes nothing from the harness. What it does not know, it refuses with a ValueError.
"""

import hashlib
import json
import math
import operator
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CONTEXTS = {"github", "env", "vars", "job", "steps", "runner", "secrets", "strategy"}
CONTEXTS |= {"matrix", "needs", "inputs"}
_STATUS_FUNCTIONS = {"success", "failure", "cancelled", "always"}
_LITERALS = {"true": True, "false": False, "null": None}
_TOKEN = re.compile(
    r"\s*('(?:[^']|'')*'|-?\d+(?:\.\d+)?|[A-Za-z_][\w-]*|&&|\|\||[=!<>]=|[<>!().,*\[\]])", re.ASCII
)
_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
#: The binary operators, from those that bind most loosely.
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Scope:
    """All that an expression can see: the contexts, and the answers of the status functions."""

    contexts: dict
    success: bool = True
    failure: bool = False
    cancelled: bool = False
    #: `hashFiles` looks here. It can be used in steps alone.
    workspace: Path | None = None


def evaluate(text, scope):
    """Return the value of an expression that is written without its brackets."""
    return _value(parse(text), scope)


def interpolate(value, scope):
    """Return a value of a workflow as text, with each `${{ }}` in it replaced."""
    return _EMBEDDED.sub(lambda found: to_text(evaluate(found[1], scope)), to_text(value))


def holds(condition, scope):
    """Say whether an `if` is true. One that names no status function also needs `success()`."""
    text = "success()" if condition is None else to_text(condition)
    if (found := _EMBEDDED.match(text)) and found.end() == len(text):
        text = found[1]
    elif "${{" in text:
        return scope.success  # Text beside the brackets makes the whole a string, which is true.
    return (_has_status_function(text) or scope.success) and is_truthy(evaluate(text, scope))


def embedded(text):
    """Return the expressions that stand between brackets in a text."""
    found = _EMBEDDED.findall(text)
    if "${{" in _EMBEDDED.sub("", text):
        raise ValueError(f"an expression is not closed: {text}")
    return found


def is_truthy(value):
    return isinstance(value, dict | list) or (bool(value) and value == value)


def to_text(value):
    if value is None or isinstance(value, bool):
        return {None: "", True: "true", False: "false"}[value]
    if isinstance(value, dict | list):
        return "Object" if isinstance(value, dict) else "Array"
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


@cache
def parse(text):
    """Return an expression as a tree of tuples, each of which starts with its kind."""
    tokens, end = [], 0
    while text[end:].strip():
        if not (found := _TOKEN.match(text, end)):
            raise ValueError(f"unexpected symbol at {text[end:]!r} in {text!r}")
        tokens.append(found[1])
        end = found.end()
    parser = _Parser(text, tokens)
    tree = parser.binary()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text, tokens):
        self.text, self.tokens = text, ["", *reversed(tokens)]

    def take(self, *wanted):
        return self.tokens.pop() if self.tokens[-1] in wanted else None

    def next(self):
        if not self.tokens[-1]:
            raise ValueError(f"{self.text!r} ends too early")
        return self.tokens.pop()

    def expect(self, token):
        if self.take(token) is None:
            raise ValueError(f"unexpected {self.tokens[-1]!r} in {self.text!r}")

    def binary(self, level=0):
        if level == len(_LEVELS):
            return self.unary()
        tree = self.binary(level + 1)
        while sign := self.take(*_LEVELS[level]):
            tree = (sign, tree, self.binary(level + 1))
        return tree

    def unary(self):
        if self.take("!"):
            return ("!", self.unary())
        tree = self.primary()
        while sign := self.take(".", "["):
            if self.take("*"):
                tree = ("*", tree)
            else:
                tree = ("get", tree, ("literal", self.next()) if sign == "." else self.binary())
            if sign == "[":
                self.expect("]")
        return tree

    def primary(self):
        token = self.next()
        if token == "(":
            tree = self.binary()
            self.expect(")")
            return tree
        if token[0] == "'":
            return ("literal", token[1:-1].replace("''", "'"))
        if token[0] in "-0123456789":
            return ("literal", float(token))
        if token in _LITERALS:
            return ("literal", _LITERALS[token])
        if self.take("("):
            return self.call(token.lower())
        if token.lower() not in CONTEXTS:
            raise ValueError(f"unrecognized named-value {token!r} in {self.text!r}")
        return ("context", token.lower())

    def call(self, name):
        if name not in {*_FUNCTIONS, *_STATUS_FUNCTIONS, "hashfiles"}:
            raise ValueError(f"unrecognized function {name!r} in {self.text!r}")
        arguments = []
        while not self.take(")"):
            if arguments:
                self.expect(",")
            arguments.append(self.binary())
        return ("call", name, *arguments)


@cache
def _has_status_function(text):
    def is_in(tree):
        is_one = tree[0] == "call" and tree[1] in _STATUS_FUNCTIONS
        return is_one or any(is_in(part) for part in tree[1:] if isinstance(part, tuple))

    return is_in(parse(text))


class _Filtered(list):
    """The result of `.*`. A property of it is the list of that property of its items."""


def _value(tree, scope):
    kind, first, *rest = tree
    if kind == "literal":
        return first
    if kind == "context":
        return scope.contexts.get(first, {})
    if kind == "call":
        return _call(first, [_value(one, scope) for one in rest], scope)
    left = _value(first, scope)
    if kind == "!":
        return not is_truthy(left)
    if kind == "*":
        items = left.values() if isinstance(left, dict) else left
        return _Filtered(items if isinstance(left, dict | list) else ())
    if kind in ("&&", "||"):
        return _value(rest[0], scope) if is_truthy(left) == (kind == "&&") else left
    right = _value(rest[0], scope)
    if kind == "get":
        return _property(left, right)
    if kind in _ORDERS:
        return _ORDERS[kind](*_comparable(left, right))
    return _equals(left, right) == (kind == "==")


def _property(value, key):
    if isinstance(value, _Filtered):
        return _Filtered(one for item in value if (one := _property(item, key)) is not None)
    if isinstance(value, dict):
        wanted = to_text(key).lower()
        return next((one for name, one in value.items() if name.lower() == wanted), None)
    if isinstance(value, list) and 0 <= _to_number(key) < len(value):
        return value[int(_to_number(key))]
    return None


def _comparable(left, right):
    """Strings are compared without case. Values of different types are compared as numbers."""
    if isinstance(left, str) and isinstance(right, str):
        return left.upper(), right.upper()
    return _to_number(left), _to_number(right)


def _equals(left, right):
    return (
        left is right if isinstance(left, dict | list) else operator.eq(*_comparable(left, right))
    )


def _to_number(value):
    try:
        return math.nan if isinstance(value, dict | list) else float(value or 0)
    except ValueError:
        return math.nan


def _call(name, arguments, scope):
    if name in _STATUS_FUNCTIONS:
        return name == "always" or getattr(scope, name)
    if name == "hashfiles":
        return _hash_files(scope.workspace, arguments)
    return _FUNCTIONS[name](*arguments)


def _contains(whole, part):
    if isinstance(whole, list):
        return any(_equals(item, part) for item in whole)
    return not isinstance(whole, dict) and to_text(part).upper() in to_text(whole).upper()


def _format(template, *values):
    def fill(found):
        return to_text(values[int(found[1])]) if found[1] else found[0][0]

    return re.sub(r"\{\{|\}\}|\{(\d+)\}", fill, to_text(template))


def _hash_files(workspace, patterns):
    if workspace is None:
        raise ValueError("hashFiles can be used in steps alone")
    paths = sorted(path for one in patterns for path in workspace.glob(one) if path.is_file())
    digests = b"".join(hashlib.sha256(path.read_bytes()).digest() for path in paths)
    return hashlib.sha256(digests).hexdigest() if paths else ""


_FUNCTIONS = {
    "contains": _contains,
    "startswith": lambda whole, part: to_text(whole).upper().startswith(to_text(part).upper()),
    "endswith": lambda whole, part: to_text(whole).upper().endswith(to_text(part).upper()),
    "format": _format,
    "fromjson": json.loads,
    "tojson": lambda value: json.dumps(value, indent=2),
}
