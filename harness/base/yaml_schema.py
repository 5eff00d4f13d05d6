"""JSON Schemas for the YAML files that users write, made from the types that `yamlfile` reads.

A schema lets an editor complete and check a file. It should accept whatever `yamlfile` accepts.
"""

import json
from typing import Any

import msgspec

# An editor gives a bare scalar its type by YAML's rules, and `yamlfile` by what the key wants. So
# 3.10 is a number to the editor and text to the reader, and the schema has to allow both.
_LENIENT: dict[str, dict[str, Any]] = {
    "string": {"type": ["string", "number", "boolean"]},
    "integer": {"type": ["integer", "string"], "pattern": r"^[-+]?[0-9_]+$"},
    "number": {"type": ["number", "string"], "pattern": r"^[-+]?[0-9_.]+([eE][-+]?[0-9]+)?$"},
}


def json_schema(shape: Any, title: str) -> str:
    """Return the text of the schema for a file that is read as `shape`: a struct, or a tuple."""
    generated = msgspec.json.schema(shape, ref_template="#/definitions/{name}")
    definitions = {key: _relaxed(one) for key, one in generated.pop("$defs").items()}
    if generated.get("type") == "array":
        generated["type"] = ["array", "null"]  # An empty file reads as an empty list.
    else:
        generated = definitions.pop(shape.__name__)
    # Draft 7 is the one that editors agree on.
    schema = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return (
        json.dumps({**schema, **generated, "title": title, "definitions": definitions}, indent=2)
        + "\n"
    )


def _relaxed(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a part of msgspec's schema, changed to follow the rules of `yamlfile`."""
    schema = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _relaxed(schema[key])
    if "properties" in schema:
        schema["properties"] = {key: _relaxed(one) for key, one in schema["properties"].items()}
    if "anyOf" in schema:  # The reader refuses a key without a value, so null is no choice.
        choices = [_relaxed(one) for one in schema.pop("anyOf") if one != {"type": "null"}]
        return schema | (choices[0] if len(choices) == 1 else {"anyOf": choices})
    if "enum" in schema:
        words = schema.pop("enum")
        return schema | {"anyOf": [{"enum": words}, _any_case(words)]}
    if schema.get("type") == "boolean":
        spelt = _any_case(["true", "false", "yes", "no", "on", "off"])
        return schema | spelt | {"type": ["boolean", "string"]}
    return schema if "format" in schema else schema | _LENIENT.get(schema.get("type", ""), {})


def _any_case(words: list[str]) -> dict[str, str]:
    """Return a schema that takes any of the words, in upper or lower case."""
    spelt = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)
    return {"type": "string", "pattern": f"^({'|'.join(spelt)})$"}
