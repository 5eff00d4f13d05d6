"""`harness env`: build a suite's environment, and print the path of its interpreter."""

from pathlib import Path

import click

from harness.config import find_project
from harness.envs import Env, LockedEnv, choose_python
from harness.envs.pixi import PixiEnv
from harness.machine import choose_cuda, probe_machine
from harness.machine.platforms import choose_platform
from harness.model import LockId
from harness.runner.env_choice import refuse_for_pixi


@click.command()
@click.argument("suite")
@click.option("--python", metavar="V", help="Default: the running one, if it is locked.")
@click.option("--cuda", type=int, metavar="N", help="The CUDA major. Default: the driver's.")
@click.option("--wheels", type=Path, metavar="DIR", help="Install from this folder alone.")
def command(suite: str, python: str | None, cuda: int | None, wheels: Path | None) -> None:
    """Build a suite's environment, and print its interpreter for an IDE or a debugger.

    Plain pytest has the harness's fixtures there, unless pixi installs it. With --cuda, no GPU is
    needed.

    \b
    Example:
      harness env cpu --python 3.12
    """
    project = find_project()
    if cuda is None and project.suite(suite).needs_gpu:
        cuda = choose_cuda(project.suite(suite), probe_machine())
    env: Env
    if name := project.suite(suite).pixi:
        if wheels:
            raise refuse_for_pixi(suite, "--wheels")
        env = PixiEnv.of(project, suite, python, cuda)
        note = f"`pixi shell -e {name}` activates it. It lacks the harness's fixtures."
        click.echo(f"This is an environment of pixi: {note}", err=True)
    else:
        platform = choose_platform(project.suite(suite))
        lock_id = LockId(suite, choose_python(project, suite, python), cuda, platform)
        env = LockedEnv(project, lock_id, wheels=wheels)
    with env.open(lambda text: click.echo(text, err=True)) as ready:
        click.echo(ready.python)
