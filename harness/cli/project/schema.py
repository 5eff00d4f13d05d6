"""`harness schema`"""

import click

from harness.ledger.schema import SHAPES, schema_text


@click.command()
@click.argument("name", type=click.Choice(list(SHAPES)))
def command(name: str) -> None:
    """Print the JSON Schema of harness.yaml (config) or of the ledger, for editors.

    \b
    Example:
      harness schema ledger > ledger.schema.json
    """
    click.echo(schema_text(name), nl=False)
