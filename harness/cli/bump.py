"""The command `harness bump`."""

from pathlib import Path

import click

from harness.base.changes import read_checkout
from harness.bump import render
from harness.bump.guard import only_bump
from harness.bump.upgrade import bump
from harness.cli.bisect import say
from harness.config import find_project


@click.command()
@click.option("--suite", "suites", multiple=True, metavar="S", help="Only these. Default: all.")
@click.option("--python", "pythons", multiple=True, metavar="V", help="Only these. Default: all.")
@click.option("--allow-skips", is_flag=True, help="Accept that tests which passed no longer run.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="For bump.md and bump.json. Default: .harness/bump.",
)
def command(
    suites: tuple[str, ...], pythons: tuple[str, ...], allow_skips: bool, out: Path | None
) -> int:
    """Upgrade all that is safe, and hold back the rest.

    Each regression is bisected, and its culprit is held at its last good release in
    lockfiles/holds.yaml until a newer one passes. The locks change only if all are green.

    \b
    Example:
      harness bump --suite cpu --out bump
    """
    folder = out or find_project().state_dir() / "bump"
    render.clear(folder)
    with only_bump(find_project(), say):
        # The bump that this one waited for may have written its files here.
        render.clear(folder)
        project = find_project()
        read_checkout(project.root)  # If git refuses it, the committed locks can't be known.
        # A folder that can't be made should stop the bump before it changes any lock.
        folder.mkdir(parents=True, exist_ok=True)
        done = bump(project, suites, pythons, say, allow_skips)
        render.save(done, folder)
    render.show(done, folder)
    return done.exit_code
