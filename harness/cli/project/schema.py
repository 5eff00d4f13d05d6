"""`harness schema`: print the JSON Schema of the config or of the ledger."""

from typing import Any

import click

from harness.base.yaml_schema import json_schema
from harness.config import CONFIG_NAME, Config
from harness.ledger import Entry

#: The title of each schema, and the type that its file is read as.
SHAPES: dict[str, tuple[str, Any]] = {
    "config": (CONFIG_NAME, Config),
    "ledger": ("The ledger of known-broken tests", tuple[Entry, ...]),
}


def schema_text(name: str) -> str:
    """Return the schema of this name. `schemas/NAME.schema.json` must hold the same text."""
    title, shape = SHAPES[name]
    return json_schema(shape, title)


@click.command()
@click.argument("name", type=click.Choice(list(SHAPES)))
def command(name: str) -> None:
    """Print the JSON Schema of harness.yaml (config) or of the ledger, for editors.

    \b
    Example:
      harness schema ledger > ledger.schema.json
    """
    click.echo(schema_text(name), nl=False)
