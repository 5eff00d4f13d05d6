"""Offers the suites of `harness.yaml` as nox sessions. A noxfile calls `register(__file__)`."""

import argparse
import logging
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
    for library in ("filelock", "python_discovery"):  # An older nox would print their debug logs.
        logging.getLogger(library).setLevel(logging.WARNING)
    from harness.config import load_project

    try:
        config = load_project(Path(noxfile).parent).config
    except HarnessError as error:
        sys.exit(cli.show_error(error))
    asked = _pythons_asked_of_nox()
    for name, suite in config.suites.items():
        about = f"Run the {name} suite from its lock."
        tag = asked[0] if asked else None
        _add_session(name, name, asked, about, default=not suite.needs_gpu, tag=tag)
        for python in config.pythons:
            if [python] != asked[:1]:  # nox has given the session above that name too.
                about = f"The same on Python {python}."
                tag = python if python in asked else None
                _add_session(f"{name}-{python}", name, [python], about, default=False, tag=tag)


def _add_session(
    name: str, suite: str, pythons: Sequence[str], about: str, default: bool, tag: str | None
) -> None:
    """Register one session, which calls `harness run` for a suite on each of `pythons`.

    With no `pythons`, the harness chooses one. `tag` is the Python by which `nox -p` selects the
    session. nox makes no environment for it, since the harness builds its own.
    """

    def run(session: nox.Session) -> None:
        choices = [["--python", python] for python in pythons] or [[]]
        args = _as_run_args(session.posargs)
        code = max(cli.call(["run", suite, *choice, *args]) for choice in choices)
        if code == Exit.CODE:
            session.error("the run is red")
        if code:
            sys.exit(code)  # nox would turn any code into 1, and CI retries on 3.

    run.__doc__ = about
    nox.session(name=name, python=tag, venv_backend="none", default=default)(run)


def _as_run_args(posargs: Sequence[str]) -> list[str]:
    """Sort the mixed flags after nox's `--` into those of `harness run`, `--`, and pytest's."""
    from harness.cli.run import command

    takes_value = {
        flag: not getattr(option, "is_flag", False)
        for option in command.params
        for flag in option.opts
        if flag.startswith("-")
    }
    harness_args: list[str] = []
    pytest_args: list[str] = []
    remaining = iter(posargs)
    for arg in remaining:
        if arg == "--":
            pytest_args += remaining
        elif takes_value.get(arg):
            harness_args += [arg, next(remaining, "")]
        elif arg.partition("=")[0] in takes_value and arg.startswith("--"):
            harness_args.append(arg)
        else:
            pytest_args.append(arg)
    return [*harness_args, "--", *pytest_args]


def _pythons_asked_of_nox() -> list[str]:
    """Return the Pythons that nox's command line or NOXPYTHON asks for.

    nox drops the sessions whose Python is not among these, but does not tell a noxfile of them.
    """
    args = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    flags = ("-p", "--python", "--pythons", "-P", "--force-python", "--force-pythons")
    parser.add_argument(*flags, dest="pythons", nargs="*")
    given = parser.parse_known_args(args)[0].pythons
    return list(filter(None, given or os.environ.get("NOXPYTHON", "").split(",")))
