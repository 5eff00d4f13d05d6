"""What a bisection found. `bisect.json` is a `Bisection`; fields may be added, never changed."""

from enum import StrEnum

from msgspec import Struct

from harness.base.errors import Exit
from harness.base.text import times
from harness.bisect.search.timing.comparison import Speed
from harness.model import Listed

FORMAT = 1


class Kind(StrEnum):
    """The kind of change that a culprit is."""

    RELEASE = "release"
    #: A git pin. `last_good` and `first_bad` are commits, as they are for `PROJECT`.
    COMMIT = "commit"
    ADDED = "added"
    REMOVED = "removed"
    #: A commit of the project itself, or its uncommitted changes.
    PROJECT = "project"


class Reason(StrEnum):
    """The reasons for having no culprit that a program may want to tell from the others."""

    FLAKY = "flaky"
    #: The tests fail in the working tree, and pass in a checkout of the same files.
    WORKING_TREE = "working-tree"
    #: A benchmark is slower, by many steps that are each under the threshold.
    DRIFT = "drift"
    #: A benchmark is slower, and the timings are too uncertain to say where it became so.
    NOISE = "noise"


class Rates(Struct, frozen=True):
    """How often a test that fails by chance did so, on the good and on the bad side."""

    good_failures: int
    good_runs: int
    bad_failures: int
    bad_runs: int


class Benchmark(Struct, frozen=True, kw_only=True):
    """The verdict on one benchmark, between an old and a new side."""

    id: str
    #: The new time over the old one, and its interval. They are None if a side was not timed.
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Speed
    #: The time of one call on the old side.
    seconds: float | None = None
    #: The number of processes that timed it on each side.
    turns: int = 0
    #: Why it is unsure, or what is amiss with its entry in the ledger.
    reason: str = ""
    #: It fails on the new side alone, and the ledger does not list that.
    is_broken: bool = False
    #: The ledger's entry that accepts it as slower.
    listed: Listed | None = None

    @property
    def is_slowdown(self) -> bool:
        """Whether it is slower, and the ledger does not accept that."""
        return self.verdict is Speed.SLOWER and not self.listed

    @property
    def is_red(self) -> bool:
        """Whether it makes a comparison exit with 1."""
        return self.is_slowdown or self.is_broken


class Slowdown(Struct, frozen=True):
    """The step that a culprit makes in one benchmark."""

    test: str
    #: The time on the culprit's bad side over that on its good side, and its interval.
    ratio: float
    low: float
    high: float
    #: The time of one call on the good side.
    seconds: float

    @property
    def words(self) -> str:
        """The step in a few words."""
        return f"{times(self.ratio)} as slow ({times(self.low)} to {times(self.high)})"


class Point(Struct, frozen=True):
    """The time of one call at a release or commit that was tried."""

    label: str
    seconds: float
    is_first_bad: bool


class Timeline(Struct, frozen=True):
    """One benchmark's time from the good end to the bad end."""

    test: str
    #: The package whose releases these are, or `commits`.
    over: str
    points: tuple[Point, ...]


class Side(Struct, frozen=True):
    """One side of a culprit, as it was confirmed."""

    #: The whole environment, as requirements. It is empty for a commit of the project.
    pins: tuple[str, ...]
    #: The command that runs the tests on this side.
    command: str
    #: The name of the file that holds these pins, beside `bisect.json`.
    file: str = ""
    #: The URL that the culprit's own package is pinned to on this side, if it is not a version.
    url: str = ""


class Culprit(Struct, frozen=True, kw_only=True):
    """One change that breaks some tests, with the evidence and the advice."""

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
    #: The tests are red because this change makes them pass, against the ledger or a mark.
    is_fix: bool = False
    #: The culprits without which this one breaks nothing.
    together_with: tuple[str, ...] = ()
    #: The other pins that differ between the two sides, because they have to.
    moved_with: tuple[str, ...] = ()
    #: Those of them that no trial could clear. Any of them may be the culprit in its place.
    inseparable: tuple[str, ...] = ()
    #: None for a test that always failed on the bad side, and never on the good one.
    rates: Rates | None = None
    #: With `--slower`, the size of the step in each of `tests`.
    slowdowns: tuple[Slowdown, ...] = ()
    #: The uncommitted files that it takes to break the tests.
    files: tuple[str, ...] = ()
    commit: str | None = None
    commit_subject: str = ""
    #: Commits just before `commit` that gave no answer.
    untestable_commits: tuple[str, ...] = ()
    #: The address of a page that shows the changes between the two releases.
    compare: str = ""
    #: The repository could not be asked for the names of its tags.
    compare_is_guess: bool = False
    #: The first test's error, and its traceback.
    error: str = ""
    details: str = ""
    good: Side
    bad: Side
    #: The requirement that keeps the first bad release out, or keeps a removed package in.
    constraint: str = ""
    #: It is a floor of an oldest suite that is too low, and `constraint` is the one to declare.
    is_floor: bool = False
    #: The text for the holds file. Only a git pin has it, since no second requirement can move one.
    hold: str = ""
    ledger_entry: str = ""
    #: Names the project's line that uses what the culprit has deprecated, if that is the failure.
    deprecation: str = ""
    notes: tuple[str, ...] = ()

    @property
    def hold_at(self) -> str:
        """The last good release as a hold spells it, which for a git pin is the whole URL."""
        return self.good.url or self.last_good or ""

    @property
    def upstream_file(self) -> str:
        """The name of the file with the upstream report. It is named like those of the sides."""
        return self.bad.file.removesuffix("bad.txt") + "upstream.md"


class Unexplained(Struct, frozen=True):
    """Tests for which no culprit can be named."""

    tests: tuple[str, ...]
    reason: str
    fix: str = ""
    #: The pins that the failure comes with, where they could not be told apart.
    packages: tuple[str, ...] = ()
    #: The good end is red too, so the remedy is another good end.
    good_end_fails: bool = False
    code: Reason | None = None


class Bisection(Struct, frozen=True, kw_only=True):
    """The result of one bisection."""

    format: int = FORMAT
    summary: str
    suite: str
    #: The minor version, and the platform that the trials ran on.
    python: str
    cuda: int | None = None
    machine: str = ""
    #: The labels of the two ends.
    good: str
    bad: str
    #: How many pins differ between the ends.
    changed: int
    #: Every run of the tests, and how many of those were made before an interruption.
    trials: int
    resumed: int = 0
    #: The distinct sets of pins, or commits, that the trials ran on.
    environments: int = 0
    culprits: tuple[Culprit, ...] = ()
    unexplained: tuple[Unexplained, ...] = ()
    #: With `--slower`: the threshold in percent, the comparison of the ends and the notes on it,
    #: and the times that were seen between them.
    threshold: float | None = None
    benchmarks: tuple[Benchmark, ...] = ()
    notes: tuple[str, ...] = ()
    timelines: tuple[Timeline, ...] = ()

    @property
    def exit_code(self) -> Exit:
        """The exit code, which is 0 if any culprit is named."""
        return Exit.OK if self.culprits else Exit.CODE


class BriefCulprit(Struct, frozen=True):
    """The fields of a `Culprit` that the bot's comment shows."""

    package: str
    last_good: str | None = None
    first_bad: str | None = None
    untestable: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    commit: str | None = None


class BriefBisection(Struct, frozen=True):
    """The fields of a `Bisection` that the bot reads from a job, whichever release wrote them."""

    trials: int
    culprits: tuple[BriefCulprit, ...]
    summary: str = ""
