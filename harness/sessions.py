"""nox sessions for the suites of `harness.yaml`. A noxfile calls `register(__file__)`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import nox

from harness import cli
from harness.base.errors import Exit, HarnessError

__all__ = ["register"]


def register(noxfile: str | os.PathLike[str]) -> None:
    """Add `SUITE` and `SUITE-3.X` for each suite of the `harness.yaml` beside `noxfile`.

    A bare `nox` runs the suites that need no GPU, on one Python.
    """
    cli.keep_bytecode()
    from harness.config import load_project

    try:
        config = load_project(Path(noxfile).parent).config
    except HarnessError as error:
        sys.exit(cli.show_error(error))
    asked = _pythons_asked_of_nox()
    for name, suite in config.suites.items():
        about = f"Run the {name} suite from its lock."
        _add(name, name, asked, about, default=not suite.needs_gpu, tag=next(iter(asked), None))
        for python in config.pythons:
            if [python] != asked[:1]:  # nox has given the session above that name too
                about = f"The same on Python {python}."
                tag = python if python in asked else None
                _add(f"{name}-{python}", name, [python], about, default=False, tag=tag)


def _add(
    name: str, suite: str, pythons: Sequence[str], about: str, default: bool, tag: str | None
) -> None:
    """`tag` is the Python by which `nox -p` selects it. The harness builds the environment."""

    def run(session: nox.Session) -> None:
        choices = [["--python", python] for python in pythons] or [[]]
        args = _as_run_args(session.posargs)
        code = max(cli.call(["run", suite, *choice, *args]) for choice in choices)
        if code == Exit.CODE:
            session.error("the run is red")
        if code:
            sys.exit(code)  # nox would make it 1, and CI retries on 3

    run.__doc__ = about
    nox.session(name=name, python=tag, venv_backend="none", default=default)(run)


def _as_run_args(posargs: Sequence[str]) -> list[str]:
    """After nox's `--`, the flags of `harness run` and those of pytest come mixed."""
    from harness.cli.run import command

    takes_value = {
        flag: not getattr(option, "is_flag", False)
        for option in command.params
        for flag in option.opts
        if flag.startswith("-")
    }
    ours: list[str] = []
    pytests: list[str] = []
    remaining = iter(posargs)
    for arg in remaining:
        if arg == "--":
            pytests += remaining
        elif takes_value.get(arg):
            ours += [arg, next(remaining, "")]
        elif arg.partition("=")[0] in takes_value and arg.startswith("--"):
            ours.append(arg)
        else:
            pytests.append(arg)
    return [*ours, "--", *pytests]


def _pythons_asked_of_nox() -> list[str]:
    """nox drops the sessions whose Python is not among these, and tells no noxfile of them."""
    args = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    flags = ("-p", "--python", "--pythons", "-P", "--force-python", "--force-pythons")
    parser.add_argument(*flags, dest="pythons", nargs="*")
    given = parser.parse_known_args(args)[0].pythons
    return list(filter(None, given or os.environ.get("NOXPYTHON", "").split(",")))
