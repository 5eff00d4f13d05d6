"""`harness completion`, and the completion of suite names that other commands use."""

import contextlib

import click
from click.shell_completion import get_completion_class

from harness.base.errors import HarnessError
from harness.config import find_project


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands, flags and suites.

    \b
    Example:
      eval "$(harness completion bash)"
    """
    completion = get_completion_class(shell)
    assert completion is not None
    root = context.find_root().command
    click.echo(completion(root, {}, "harness", "_HARNESS_COMPLETE").source())


def suites(context: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """Return the suites whose names start with what was typed, or none without a valid config."""
    with contextlib.suppress(HarnessError):
        return [name for name in find_project().config.suites if name.startswith(typed)]
    return []
