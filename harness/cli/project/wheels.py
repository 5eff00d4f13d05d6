"""`harness wheels`: gather the wheels of a suite's locks for a machine with no network."""

from itertools import product
from pathlib import Path

import click

from harness.base.files import shown
from harness.config import find_project
from harness.envs import choose_python
from harness.envs.wheels.folder import gather
from harness.machine.platforms import choose_platform
from harness.model import LockId
from harness.runner.env_choice import refuse_for_pixi


@click.command()
@click.argument("suite")
@click.option("--out", type=Path, default="wheelhouse", metavar="DIR", show_default=True)
@click.option("--python", metavar="V", help="Default: the running one, if it is locked.")
@click.option("--cuda", type=int, metavar="N", help="Only this CUDA major. Default: each.")
@click.option("--platform", metavar="P", help="Only this platform. Default: each.")
def command(
    suite: str, out: Path, python: str | None, cuda: int | None, platform: str | None
) -> None:
    """Gather the wheels of a lock, for `harness run --wheels DIR` on a machine with no network.

    One folder can hold the wheels of many locks. What is there already is not fetched again.

    \b
    Example:
      harness wheels cpu --out wheelhouse
    """
    project = find_project()
    if project.suite(suite).pixi:
        raise refuse_for_pixi(suite, "`harness wheels`")
    version = choose_python(project, suite, python)
    majors: list[int | None] = [*project.suite(suite).cuda] if cuda is None else [cuda]
    config = project.suite(suite)
    names = config.platforms if platform is None else [platform]
    platforms = [choose_platform(config, name, strict=False) for name in names]
    for major, locked_for in product(majors or [None], platforms):
        lock_id = LockId(suite, version, major, locked_for)
        wheels = set(gather(project, lock_id, out, lambda text: click.echo(text, err=True)))
        size = sum(wheel.stat().st_size for wheel in wheels) / 2**20
        click.echo(f"{lock_id.path}: {len(wheels)} wheels, {size:,.1f} MiB, in {shown(out)}")
