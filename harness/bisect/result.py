"""What a bisection found. `bisect.json` is a `Bisection`; fields may be added, never changed."""

from enum import StrEnum

from msgspec import Struct

from harness.base.errors import Exit

FORMAT = 1


class Kind(StrEnum):
    RELEASE = "release"
    #: A git pin. `last_good` and `first_bad` are commits, as they are for `PROJECT`.
    COMMIT = "commit"
    ADDED = "added"
    REMOVED = "removed"
    PROJECT = "project"


class Side(Struct, frozen=True):
    """One side of a culprit, as it was confirmed."""

    pins: tuple[str, ...]
    command: str
    #: The name of the file that holds these pins, beside `bisect.json`.
    file: str = ""


class Culprit(Struct, frozen=True, kw_only=True):
    package: str
    kind: Kind
    #: None for a package that was added; `first_bad` is None for one that was removed.
    last_good: str | None
    first_bad: str | None
    #: What lies between those two. The true first bad one may be any of these.
    untestable: tuple[str, ...] = ()
    #: Those of all these releases that are yanked.
    yanked: tuple[str, ...] = ()
    tests: tuple[str, ...]
    #: The culprits without which this one breaks nothing.
    together_with: tuple[str, ...] = ()
    #: The other pins that differ between the two sides, because they have to.
    moved_with: tuple[str, ...] = ()
    commit: str | None = None
    commit_subject: str = ""
    #: Commits just before `commit` that gave no answer.
    untestable_commits: tuple[str, ...] = ()
    compare: str = ""
    #: The repository could not be asked for the names of its tags.
    compare_is_guess: bool = False
    #: The first test's error, and its traceback.
    error: str = ""
    details: str = ""
    good: Side
    bad: Side
    constraint: str = ""
    #: For a git pin, which no second requirement can move: the text for the holds file.
    hold: str = ""
    ledger_entry: str = ""
    notes: tuple[str, ...] = ()

    def label(self, release: str | None) -> str:
        if release and self.kind in (Kind.COMMIT, Kind.PROJECT):
            return release[:12]
        return f"{release} (yanked)" if release in self.yanked else release or "absent"

    @property
    def headline(self) -> str:
        if self.kind is Kind.PROJECT:
            return f"commit {self.commit[:12]}" if self.commit else "the uncommitted changes"
        if self.kind in (Kind.ADDED, Kind.REMOVED):
            verb = "adding" if self.kind is Kind.ADDED else "removing"
            return f"{verb} {self.package} {self.label(self.first_bad or self.last_good)}"
        if self.kind is Kind.COMMIT:
            return f"{self.package} commit {self.label(self.commit or self.first_bad)}"
        first = f"{self.untestable[0]} to " if self.untestable else ""
        return f"{self.package} {first}{self.label(self.first_bad)}"


class Unexplained(Struct, frozen=True):
    """Tests for which no culprit can be named."""

    tests: tuple[str, ...]
    reason: str
    fix: str = ""
    #: The pins that the failure comes with, where they could not be told apart.
    packages: tuple[str, ...] = ()


class Bisection(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    summary: str
    suite: str
    #: The minor version, and the platform that the trials ran on.
    python: str
    cuda: int | None = None
    machine: str = ""
    good: str
    bad: str
    #: How many pins differ between the ends.
    changed: int
    #: Every run of the tests, and how many of those were made before an interruption.
    trials: int
    resumed: int = 0
    culprits: tuple[Culprit, ...] = ()
    unexplained: tuple[Unexplained, ...] = ()

    @property
    def exit_code(self) -> Exit:
        return Exit.OK if self.culprits else Exit.CODE


class BriefCulprit(Struct, frozen=True):
    package: str
    last_good: str | None = None
    first_bad: str | None = None
    untestable: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    commit: str | None = None


class BriefBisection(Struct, frozen=True):
    trials: int
    culprits: tuple[BriefCulprit, ...]
    summary: str = ""
