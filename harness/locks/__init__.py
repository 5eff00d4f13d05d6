"""Locks: the exact packages of one suite on one Python, and how they are read, checked and made.

What a lock is:

- `pins.py` has `Pin` and `Lock`, and tells what moved between two locks.
- `lockfile.py` reads and writes a lock's text.
- `listings.py` reads what `pip freeze` and `pip list` print, and `universal.py` reads `uv.lock` and
  `pylock.toml`.
- `errors.py` has the errors for pins that can't be had.

What it is made from:

- `requirements.py` is the one reader of requirements, in lines and in packages' metadata.
- `pip_files.py` reads requirements files by pip's grammar.
- `pyproject.py` reads what the project under test says of itself.
- `declared.py` asks its build backend, where only a build can tell.
- `inputs.py` collects all that a suite asks for.
- `holds.py` reads and writes the file of packages that are held back.
- `twins.py` finds the suite that another is compared with.

What is done with it:

- `check.py` says whether a lock still fits its inputs.
- `resolution/` makes locks, with uv. It is not imported here, since a run has no use for it.
- `releases.py` lists the releases that a pin could move to, and `tags.py` says which of their
  wheels fit a Python.

Only `declared.py`, `resolution/` and `releases.py` use the network.
A lock's text depends on its inputs and on the indexes alone: it
holds no index address, credential or time, and comes out the same on every machine.
"""

from harness.locks.check import check_locks, current_lock, remembered_lock, stored_lock
from harness.locks.errors import PinError, Uninstallable, Unresolvable
from harness.locks.inputs import suite_requirements
from harness.locks.lockfile import make_lock, parse_lock, read_lock
from harness.locks.pins import Lock, Move, Pin, moves, normalise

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
    "read_lock",
    "remembered_lock",
    "stored_lock",
    "suite_requirements",
]
