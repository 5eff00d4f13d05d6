"""Offers the suites of `harness.yaml` as nox sessions. A noxfile calls `register(__file__)`."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import nox

from harness import cli
from harness.base.bug_report import internal_error
from harness.base.errors import Exit, HarnessError

__all__ = ["register"]


def register(noxfile: str | os.PathLike[str]) -> None:
    """Add `SUITE` and `SUITE-3.X` for each suite of the `harness.yaml` beside `noxfile`.

    A bare `nox` runs the suites that need no GPU and are not nightly, on one Python.
    """
    cli.keep_bytecode()
    for library in ("filelock", "python_discovery"):  # An older nox would print their debug logs.
        logging.getLogger(library).setLevel(logging.WARNING)
    from harness.config import load_project

    try:
        project = load_project(Path(noxfile).parent)
        pythons = {name: project.pythons(name) for name in project.config.suites}
    except HarnessError as error:
        from harness.cli.out_flag import clear_out, out_folder

        clear_out(out_folder(_nox_args()[1]))
        sys.exit(cli.show_error(error))
    except Exception as error:
        sys.exit(cli.show_error(internal_error(error)))
    asked = _pythons_asked_of_nox()
    is_known = any(python in own for own in pythons.values() for python in asked)
    for name, suite in project.config.suites.items():
        source = "on today's nightlies" if suite.is_nightly else "from its lock"
        # A suite that lacks the asked Pythons is no default, and is refused if it is named.
        lacks_them = is_known and not set(asked) & set(pythons[name])
        default = not (suite.needs_gpu or suite.is_nightly or lacks_them)
        chosen = [one for one in asked if one in pythons[name] or one not in project.pythons()]
        chosen = chosen or asked
        tag = chosen[0] if chosen else None
        _add_session(name, name, chosen, f"Run the {name} suite {source}.", default, tag)
        for python in pythons[name]:
            if [python] != chosen[:1]:  # nox has given the session above that name too.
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
        code = max(cli.call(["run", suite, *choice, *session.posargs]) for choice in choices)
        if code == Exit.CODE:
            session.error("the run is red")
        if code:
            sys.exit(code)  # nox would turn any code into 1, and CI retries on 3.

    run.__doc__ = about
    nox.session(name=name, python=tag, venv_backend="none", default=default)(run)


def _pythons_asked_of_nox() -> list[str]:
    """Return the Pythons that nox's command line or NOXPYTHON asks for.

    nox drops the sessions whose Python is not among these, but does not tell a noxfile of them.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    flags = ("-p", "--python", "--pythons", "-P", "--force-python", "--force-pythons")
    parser.add_argument(*flags, dest="pythons", nargs="*")
    given = parser.parse_known_args(_nox_args()[0])[0].pythons
    return list(filter(None, given or os.environ.get("NOXPYTHON", "").split(",")))


def _nox_args() -> tuple[list[str], list[str]]:
    """Return the words of nox's command line before its `--`, and those after it."""
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    return sys.argv[1:end], sys.argv[end + 1 :]
