import json

import pytest
import yaml
from jsonschema import Draft7Validator

from harness.base import yamlfile
from harness.base.errors import InputError
from harness.cli.project.schema import SHAPES, schema_text
from tests.support.project import REPO

ENTRY = "- test: a.py\n  reason: x\n  "
CONFIG = "pythons: [3.10, '3.12']\nsuites:\n  gpu:\n    paths: [tests]\n    "


@pytest.mark.parametrize("name", SHAPES)
def test_the_published_schemas_are_current(name):
    Draft7Validator.check_schema(json.loads(schema_text(name)))
    path = f"schemas/{name}.schema.json"
    assert (REPO / path).read_text() == schema_text(name), f"run: harness schema {name} > {path}"


@pytest.mark.parametrize(
    ("name", "text", "valid"),
    [
        ("ledger", "", True),
        ("ledger", ENTRY + "when: {python: 3.10, cuda: [12], packages: {cupy: 14}}", True),
        ("ledger", ENTRY + "when: {compute-capability: 9.0, suite: no}", True),
        ("ledger", ENTRY + "outcome: [Crashed, timeout]\n  flaky: 'yes'\n  issue: 123", True),
        ("ledger", ENTRY + "expires: 2027-06-01", True),
        ("ledger", ENTRY + "outcome: passed", False),
        ("ledger", ENTRY + "flaky: maybe", False),
        ("ledger", ENTRY + "raise: KeyError", False),
        ("ledger", ENTRY + "when:", False),
        ("ledger", "- test: a.py", False),
        ("config", CONFIG + "cuda: {12: [cupy-cuda12x]}\n    env: {A: 1, B: true}", True),
        ("config", CONFIG + "timeout: 1e3\n    workers: '2'", True),
        ("config", CONFIG + "workers: many", False),
        ("config", CONFIG + "require: [numpy]", False),
        ("config", "pythons: 3.12", False),
        ("config", (REPO / "harness.yaml").read_text(), True),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_schema_accepts_what_the_reader_accepts(name, text, valid):
    as_an_editor_sees_it = json.loads(json.dumps(yaml.safe_load(text), default=str))
    validator = Draft7Validator(json.loads(schema_text(name)))
    assert validator.is_valid(as_an_editor_sees_it) == valid
    try:
        yamlfile.parse(text, name, SHAPES[name][1])
    except InputError:
        assert not valid
    else:
        assert valid
