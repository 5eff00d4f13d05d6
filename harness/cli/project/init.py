"""`harness init`: set the harness up in a project. `harness.init` plans the files."""

from pathlib import Path

import click

from harness.base.files import write_all
from harness.base.redact import redact
from harness.init.adoption import plan_adoption


@click.command()
def command() -> None:
    """Set the harness up in the project in this folder.

    It reads pyproject.toml, requirements files and uv.lock, and writes harness.yaml, the locks,
    the ledger, the nox sessions and the CI jobs. It asks nothing and changes no existing file.

    \b
    Example:
      harness init
    """
    adoption = plan_adoption(Path.cwd().resolve())
    write_all({adoption.project.root / name: text for name, text in adoption.files.items()})
    for name in adoption.files:
        click.echo(f"wrote {name}")
    if not adoption.files:
        click.echo("everything is in place; nothing was changed")
    for note in adoption.notes:
        click.echo(redact(f"note: {note}"))
    click.echo(f"next: {adoption.nox} -s {adoption.first_suite}")
