"""Locks: reading, checking and resolving them."""

from harness.locks.check import check_locks, current_lock, stored_lock
from harness.locks.errors import PinError, Uninstallable, Unresolvable
from harness.locks.inputs import suite_requirements
from harness.locks.lockfile import make_lock, parse_lock, read_lock
from harness.locks.pins import Lock, Move, Pin, moves, normalise
from harness.locks.plan import plan_locks, write_locks
from harness.locks.resolver import resolve

__all__ = [
    "Lock",
    "Move",
    "Pin",
    "PinError",
    "Uninstallable",
    "Unresolvable",
    "check_locks",
    "current_lock",
    "make_lock",
    "moves",
    "normalise",
    "parse_lock",
    "plan_locks",
    "read_lock",
    "resolve",
    "stored_lock",
    "suite_requirements",
    "write_locks",
]
