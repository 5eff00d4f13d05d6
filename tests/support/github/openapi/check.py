"""Checks requests and replies against the description, and fills in what a reply must have.

Two values of the same shape are valid or invalid alike, so only the first of each is validated.
"""

import json
import lzma
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

#: The guides give these errors for any endpoint, while the description lists only some for each.
GENERAL_ERRORS = {401, 403, 404, 422, 429}
_FILLERS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": ()}
_FORMATS = {"date-time": "2020-01-01T00:00:00Z", "uri": "https://github.invalid/"}
_valid = set()


class Violation(AssertionError):
    """A request or a reply is not as GitHub describes it."""


def _as_json_schema(value):
    """Spell OpenAPI's `nullable` as JSON Schema does. It is a hook for each object of the file."""
    if value.get("nullable") is not True:
        return value
    return {"anyOf": [{"type": "null"}, {**value, "nullable": False}]}


@cache
def _description():
    text = lzma.decompress(Path(__file__).with_name("subset.json.xz").read_bytes())
    description = json.loads(text, object_hook=_as_json_schema)
    # The description overlooks that the head of a request has no repository once its fork is gone.
    for name in ("pull-request", "pull-request-simple"):
        head = description["components"]["schemas"][name]["properties"]["head"]["properties"]
        head["repo"] = {"anyOf": [{"type": "null"}, head["repo"]]}
    return description


def _resolved(value):
    while "$ref" in value:
        _, _, kind, name = value["$ref"].split("/")
        value = _description()["components"][kind][name]
    return value


class Shown(dict):
    """An object of a reply, which knows its shape."""

    shape = None


def _shape(value):
    """Return all that a schema can tell about a value. A short word may belong to an `enum`."""
    kind = type(value)
    if kind is str:
        return value if len(value) < 40 and value.replace("_", "").isalpha() else str
    if kind is Shown:
        return value.shape
    if kind is dict:
        return hash((tuple(value), *map(_shape, value.values())))
    return frozenset(map(_shape, value)) if kind is list else kind


def shown(schema, /, **fields):
    """Return an object of a named schema. Required fields that nobody reads get filler."""
    required, known = _template(schema)
    if not known.issuperset(fields):
        raise Violation(f"{schema} has no field {sorted(set(fields) - known)}")
    result = Shown(required, **fields)
    result.shape = hash((schema, _shape(fields)))
    return result


@cache
def _template(name):
    schema = _description()["components"]["schemas"][name]
    schema = schema["anyOf"][-1] if "anyOf" in schema else schema
    return _filler(schema), frozenset(schema["properties"])


def _filler(schema):
    schema = _resolved(schema)
    for key in ("anyOf", "oneOf", "allOf"):
        if key in schema:
            return _filler(schema[key][0])
    if schema["type"] == "object":
        return {name: _filler(schema["properties"][name]) for name in schema.get("required", ())}
    if "enum" in schema:
        return schema["enum"][0]
    filler = _FORMATS.get(schema.get("format"), _FILLERS.get(schema["type"]))
    return [] if filler == () else filler


def _validate(what, schema, value):
    if isinstance(value, list) and value:
        items = _resolved(schema).get("items")
        for item in value if items else ():
            _validate(f"an item of {what}", items, item)
        if items:
            return
    if (key := (id(schema), _shape(value))) not in _valid:
        validator = Draft4Validator({**schema, "components": _description()["components"]})
        if error := best_match(validator.iter_errors(_one_of_each_shape(value))):
            raise Violation(f"{what}, at {error.json_path}: {error.message[-300:]}")
        _valid.add(key)


def _one_of_each_shape(value):
    if type(value) is dict:
        return {key: _one_of_each_shape(one) for key, one in value.items()}
    return list({_shape(one): one for one in value}.values()) if type(value) is list else value


class Operation:
    """One method on one path."""

    def __init__(self, path, spec):
        self.id, self._spec = spec["operationId"], spec
        parameters = [_resolved(one) for one in spec.get("parameters", ())]
        self._query = {one["name"]: one for one in parameters if one["in"] == "query"}
        for one in parameters:
            is_number = _resolved(one["schema"]).get("type") == "integer"
            part = ".+" if one.get("x-multi-segment") else r"\d+" if is_number else "[^/]+"
            path = path.replace(f"{{{one['name']}}}", f"(?P<{one['name']}>{part})")
        self.pattern = re.compile(path)

    def check_request(self, query, body):
        """Raise unless a query, whose values are texts, and a body are as described."""
        for name, text in query.items():
            if name not in self._query:
                raise Violation(f"{self.id} has no parameter {name}")
            schema = self._query[name]["schema"]
            is_number = _resolved(schema).get("type") == "integer" and text.isdecimal()
            _validate(f"{name} of {self.id}", schema, int(text) if is_number else text)
        described = _resolved(self._spec.get("requestBody", {}))
        if body is None and not described.get("required"):
            return
        if not described:
            raise Violation(f"{self.id} takes no body")
        schema = described["content"]["application/json"]["schema"]
        _validate(f"the body of {self.id}", schema, body)
        fields = (schema["anyOf"][-1] if "properties" not in schema else schema)["properties"]
        if unknown := sorted(set(body) - set(fields)):
            raise Violation(f"the body of {self.id} has no field {unknown}")

    def check_reply(self, status, body):
        """Raise unless the operation can answer with this status and this body."""
        what, described = f"the {status} of {self.id}", self._spec["responses"].get(str(status))
        content = _resolved(described or {}).get("content", {})
        if "application/json" in content:
            _validate(what, content["application/json"]["schema"], body)
        elif status in GENERAL_ERRORS:
            _validate(what, _description()["components"]["schemas"]["basic-error"], body)
        elif described is None:
            raise Violation(f"{self.id} never answers {status}")
        elif body is not None:
            raise Violation(f"{what} has no body")


@cache
def operations(method):
    paths = _description()["paths"].items()
    return [Operation(path, one[method.lower()]) for path, one in paths if method.lower() in one]


def find_operation(method, path):
    """Return the operation of a call, and the arguments in its path, which is still URL-encoded."""
    for operation in operations(method):
        if found := operation.pattern.fullmatch(path):
            return operation, {name: unquote(text) for name, text in found.groupdict().items()}
    raise Violation(f"the description's subset has no {method} {path}")
