"""What a bump did. `bump.json` is a `Bump`; fields may be added, never changed."""

from msgspec import Struct

from harness.base.errors import Exit
from harness.bisect.result import Benchmark, Culprit, Unexplained
from harness.locks.holds import Hold

FORMAT = 1


class Moved(Struct, frozen=True):
    """One pin that an upgrade changed."""

    package: str
    #: None for a package that was added; `new` is None for one that was removed.
    old: str | None
    new: str | None


class Lost(Struct, frozen=True):
    """A test that passed before the upgrade, and is skipped or not collected after it."""

    test: str
    reason: str


class Upgraded(Struct, frozen=True):
    """A lock that was run and is green, and how its pins changed."""

    #: The lock's path from the project's root.
    lock: str
    moves: tuple[Moved, ...]
    #: The tests of the run that proved it green.
    tests: int
    #: How many of those were skipped.
    skips: int = 0
    #: The tests that no longer run. There can be some only with `--allow-skips`.
    lost: tuple[Lost, ...] = ()
    #: For a suite that holds slowdowns back: its benchmarks against the pins from before, and the
    #: slowdowns that stay because no release is to blame.
    benchmarks: tuple[Benchmark, ...] = ()
    slower: tuple[Unexplained, ...] = ()


class Skipped(Struct, frozen=True):
    """A lock whose suite can't run on this machine, or is of a kind that a bump leaves alone."""

    lock: str
    reason: str


class Stuck(Struct, frozen=True):
    """A lock that no hold made green."""

    lock: str
    unexplained: tuple[Unexplained, ...]


class Bump(Struct, frozen=True, kw_only=True):
    """The result of one bump."""

    format: int = FORMAT
    summary: str
    #: Whether a lock or the holds were written, which happens only if `green`.
    changed: bool
    #: Each of `locks` was run, and is green. That says nothing of those under `skipped`.
    green: bool
    locks: tuple[Upgraded, ...] = ()
    #: Holds that are new or were moved, those that were lifted, and those that stay as they were.
    held: tuple[Hold, ...] = ()
    lifted: tuple[Hold, ...] = ()
    kept: tuple[Hold, ...] = ()
    culprits: tuple[Culprit, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    stuck: Stuck | None = None

    @property
    def exit_code(self) -> Exit:
        """The exit code, which is 0 if every lock that was run is green."""
        return Exit.OK if self.green else Exit.CODE
