"""Errors that say whose problem it is. The type sets the exit code."""

from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    CODE = 1
    INPUT = 2
    MACHINE = 3
    SIGINT = 130
    SIGTERM = 143


class HarnessError(Exception):
    """What is wrong and where, and what to do about it."""

    exit_code = Exit.CODE

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix


class InputError(HarnessError):
    """Flags, config, a stale lock or the ledger."""

    exit_code = Exit.INPUT


class MachineError(HarnessError):
    """No usable GPU, the index down, the disk full: worth a retry on another machine."""

    exit_code = Exit.MACHINE


class Terminated(KeyboardInterrupt):
    """SIGTERM. It unwinds like Ctrl-C, so that the same clean-up runs."""


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` was most likely meant to be."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def choose_from(word: str, known: Iterable[str]) -> str:
    """A remedy for an unknown word: the nearest known one, or else all of them."""
    names = list(known)
    match = closest(word, names)
    return f"did you mean '{match}'?" if match else f"use one of: {', '.join(names)}"
