import jsonschema

NODE = {
    "type": "object",
    "properties": {"kids": {"type": "array", "items": {"$ref": "#/definitions/node"}}},
}
TREE = {"kids": [{"kids": [{} for _ in range(20)]} for _ in range(20)]}


def test_tree(benchmark):
    validator = jsonschema.Draft7Validator(
        {"definitions": {"node": NODE}, "$ref": "#/definitions/node"}
    )
    assert benchmark(validator.is_valid, TREE)
