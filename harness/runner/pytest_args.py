"""Reads the few of pytest's arguments that the harness must understand."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

from harness.base.errors import InputError
from harness.model import test_ids

#: This matches the short flags that have no value, and the one flag that may follow in the word.
SHORT_FLAGS = re.compile(r"-(?P<switches>[dflqsvxV]*)(?P<flag>.?)(?P<value>.*)", re.DOTALL)
#: These flags of pytest, xdist and pytest-cov have no value.
SWITCH = re.compile(
    r"--(cache-clear|co|collect-?only|collect-in-virtualenv|continue-on-collection-errors"
    r"|cov-(append|branch|reset)|disable-(plugin-autoload|(pytest-)?warnings)"
    r"|doctest-(continue-on-failure|ignore-import-errors|modules)|exitfirst|failed-first|[fln]f"
    r"|fixtures(-per-test)?|force-short-summary|full-?trace|funcargs|keep-?duplicates|last-failed"
    r"|loadscope-reorder|markers|new-first|no-[\w-]+|noconftest|pdb|pyargs|quiet|runxfail"
    r"|setup-?(only|plan|show)|showlocals|(stepwise|sw)(-reset|-skip)?|strict(-config|-markers)?"
    r"|trace(-?config)?|verbose|version|xfail-tb)"
)
_WORKERS = re.compile(r"(?:-n=?|--numprocesses=)(.+)")
_NEEDS_TERMINAL = re.compile(r"-[qvxl]*s[qvxl]*|--capture=(no|tee-sys)|--pdb|--trace")
_QUESTIONS = {"-h", "--help", "-V", "--version", "--co", "--collect-only", "--collectonly"}
_QUESTIONS |= {"--fixtures", "--fixtures-per-test", "--markers", "--setup-plan"}
_VALUE_IS_NO_PATH = ("-k", "-m", "-p", "--deselect")
_SELECTS = re.compile(r"-[qvxsl]*[km]|--deselect")
# These select no tests. Any other argument might.
_HARMLESS_FLAG = re.compile(
    r"-[qvxsl]+|-r\w+|-n\w+|-W.+|--(pdb|showlocals|exitfirst|verbose|quiet|no-cov|no-header|ff|nf"
    r"|failed-first|new-first|runxfail|strict-\w+|disable-warnings|full-trace)"
)
_HARMLESS_WITH_VALUE = re.compile(
    r"-W|-n|-r|--(tb|dist|maxfail|durations|color|capture|import-mode|basetemp|junit-?xml|cov(-[\w-]+)?"
    r"|log-[\w-]+|[\w-]+-seed)"
)


def from_variables(variables: Mapping[str, str]) -> list[str]:
    """Return the arguments in PYTEST_ADDOPTS."""
    try:
        return shlex.split(variables.get("PYTEST_ADDOPTS", ""))
    except ValueError as error:
        message = f"the variable PYTEST_ADDOPTS can't be read: {str(error).lower()}"
        raise InputError(message, "write it as you would in a shell, with paired quotes") from None


def may_take_value(word: str) -> bool:
    """Say whether a word is a flag whose value may be the next word, as any unknown flag's may."""
    if word.startswith("--"):
        return "=" not in word and word != "--" and not SWITCH.fullmatch(word)
    short = SHORT_FLAGS.fullmatch(word)
    return bool(short and short["flag"] and not short["value"])


def split_workers(args: Sequence[str]) -> tuple[int | Literal["auto"] | None, tuple[str, ...]]:
    """Return the number that xdist's `-n` gives, and the other arguments.

    The harness passes the number on by itself, since it must hold a slot for each worker.
    """
    workers: int | Literal["auto"] | None = None
    rest = []
    remaining = iter(args)
    for arg in remaining:
        if arg in ("-n", "--numprocesses"):
            workers = parse_workers(next(remaining, ""))
        elif match := _WORKERS.fullmatch(arg):
            workers = parse_workers(match[1])
        else:
            rest.append(arg)
    return workers, tuple(rest)


def parse_workers(text: str) -> int | Literal["auto"]:
    """Return the number of workers that `-n` asks for, or "auto" if it leaves the choice to us."""
    if text in ("auto", "logical"):
        return "auto"
    if not text.isdecimal() or int(text) > 1024:
        raise InputError(f"-n can't be {text!r}", "give a number of workers up to 1024, or 'auto'")
    return int(text)


def wants_terminal(args: Sequence[str]) -> bool:
    """Say whether pytest needs the user's terminal, as for `-s` or a debugger."""
    return any(map(_NEEDS_TERMINAL.fullmatch, args))


def wants_debugger(args: Sequence[str]) -> bool:
    """Say whether pytest may open a debugger."""
    return "--pdb" in args or "--trace" in args


def is_question(args: Sequence[str]) -> bool:
    """Say whether pytest would only print something, and run no test."""
    return not _QUESTIONS.isdisjoint(args)


def selects(args: Sequence[str]) -> bool:
    """Say whether the arguments choose tests by `-k`, `-m` or `--deselect`."""
    return any(map(_SELECTS.match, args))


def may_filter(args: Sequence[str]) -> bool:
    """Say whether the arguments may leave tests out. Any that we don't know may."""
    remaining = iter(args)
    for arg in remaining:
        name, has_value, _ = arg.partition("=")
        if _HARMLESS_WITH_VALUE.fullmatch(name):
            if not has_value:
                next(remaining, None)
        elif not _HARMLESS_FLAG.fullmatch(arg):
            return True
    return False


def names_paths(args: Sequence[str], root: Path) -> bool:
    """Say whether an argument names a file or folder, or a test in one.

    This is a guess, for callers that have no running plugin through which to ask pytest.
    """
    return any(
        previous not in _VALUE_IS_NO_PATH and os.path.lexists(root / test_ids.path_of(arg))
        for previous, arg in pairwise(["", *args])
    )


def without_paths(args: Sequence[str], root: Path) -> tuple[str, ...]:
    """Return the arguments less those that name a file, a folder or a test, and follow no flag."""
    return tuple(
        arg
        for previous, arg in pairwise(["", *args])
        if may_take_value(previous) or not names_paths([arg], root)
    )


def from_root(args: Sequence[str], root: Path) -> tuple[str, ...]:
    """Rewrite the paths among the arguments to start at the project's root, where pytest runs.

    The user may have typed them in another folder.
    """

    def rebase(previous: str, arg: str) -> str:
        path = test_ids.path_of(arg)
        if previous in _VALUE_IS_NO_PATH or not path or not os.path.lexists(path):
            return arg
        return os.path.relpath(path, root) + arg.removeprefix(path)

    return tuple(args) if Path.cwd() == root else tuple(map(rebase, ["", *args], args))
