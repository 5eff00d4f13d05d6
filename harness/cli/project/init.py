"""`harness init`: set the harness up in a project. `harness.init` plans the files."""

from pathlib import Path

import click

from harness.base.files import write_all
from harness.base.redact import redact
from harness.init.adoption import Adoption, plan_adoption


@click.command()
@click.option(
    "--compare/--no-compare",
    default=None,
    help="Check that the suite collects what pytest alone does. "
    "Default: if the suite is new, and quick to install.",
)
def command(compare: bool | None) -> None:
    """Set the harness up in the project in this folder.

    It reads pyproject.toml, requirements files and the settings of your other tools, and writes
    harness.yaml, the locks, the ledger, the nox sessions and the CI jobs. It names whatever it
    can't carry over. It asks nothing and changes no existing file.

    \b
    Example:
      harness init
    """
    adoption = plan_adoption(Path.cwd().resolve())
    write_all({adoption.project.root / name: text for name, text in adoption.files.items()})
    for name in adoption.files:
        click.echo(f"wrote {name}")
    if not adoption.files and not adoption.failure:
        state = "no file is missing" if adoption.notes else "everything is in place"
        click.echo(f"{state}; nothing was changed")
    for note in adoption.notes:
        _say(f"note: {note}")
    if adoption.failure:
        raise adoption.failure
    if compare or (compare is None and adoption.is_new):
        _compare(adoption, at_any_cost=bool(compare))
    click.echo(f"next: {adoption.nox} -s {adoption.first_suite}")


def _compare(adoption: Adoption, *, at_any_cost: bool) -> None:
    from harness.init.comparison import compare_with_pytest

    for line in compare_with_pytest(adoption.project, _say, at_any_cost=at_any_cost):
        _say(line)


def _say(text: str) -> None:
    click.echo(redact(text))
