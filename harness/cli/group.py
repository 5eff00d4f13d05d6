"""The list of commands. Each is imported only when it is called, to keep start-up short."""

from collections.abc import Sequence
from importlib import import_module

import click

from harness import __version__
from harness.base.errors import InputError, choose_from

#: This maps each command to its module under `harness.cli`, in the order that `--help` shows.
COMMANDS = {
    "init": "project.init",
    "lock": "project.lock",
    "run": "run",
    "doctor": "project.doctor",
    "env": "project.env",
    "wheels": "project.wheels",
    "broken": "broken",
    "report": "runs.report",
    "diff": "runs.diff",
    "reproduce": "runs.reproduce",
    "history": "runs.history",
    "why": "why",
    "bisect": "bisect",
    "bench": "bench",
    "bump": "bump",
    "try": "try_",
    "bot": "bot",
    "ci": "ci",
    "durations": "runs.durations",
    "schema": "project.schema",
    "completion": "completion",
}


class _Commands(click.Group):
    """A click group that imports a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"harness.cli.{COMMANDS[cmd_name]}").command
            return command
        if ctx.resilient_parsing:
            return None
        raise InputError(f"there is no command '{cmd_name}'", choose_from(cmd_name, COMMANDS))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="harness")
def group() -> None:
    """Run test suites from pinned locks, and say what a red build is due to.

    \b
    Exit codes: 0 green, 1 the code's problem, 2 the input's, 3 the machine's,
    4 a bug in the harness.

    \b
    Example:
      harness run gpu -k fft
    """


def invoke(args: Sequence[str]) -> int:
    """Run the command that `args` name, and return its exit code.

    A command returns its code, or None for 0. A usage error is printed here, and Ctrl-C and SIGTERM
    are raised again as they were before click caught them.
    """
    try:
        return int(group.main(args, "harness", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        if args and args[0] in ("report", "try", "bisect", "bench", "bump"):
            _withdraw_report(args)
        usage = error.ctx.get_usage() if isinstance(error, click.NoSuchOption) and error.ctx else ""
        if "PYTEST ARGS" in usage:
            click.echo("Options for pytest go after '--'.", err=True)
        return error.exit_code
    except click.Abort as abort:
        if isinstance(abort.__cause__, KeyboardInterrupt):
            raise abort.__cause__ from None
        raise KeyboardInterrupt from None


def _withdraw_report(args: Sequence[str]) -> None:
    """Keep an earlier report in `--out` from being taken for that of a command that never began.

    It may have been meant as an input, so it is renamed and not deleted.
    """
    from harness.cli.out_flag import out_folder
    from harness.reports import save

    if out := out_folder(args):
        save.withdraw(out)
