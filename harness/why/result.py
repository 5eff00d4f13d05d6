"""What `harness why` found. `why.json` is an `Explanation`; fields may be added, never changed."""

from enum import StrEnum

from msgspec import Struct

from harness.base.errors import Exit
from harness.bisect.result import Culprit
from harness.model import Finding, Sanitizer

FORMAT = 1


class Kind(StrEnum):
    """What made some tests red."""

    MACHINE = "machine"
    FLAKY = "flaky"
    ORDER = "order"
    DEPENDENCY = "dependency"
    COMMIT = "commit"
    UNCOMMITTED = "uncommitted"
    #: The tests passed at no commit that was tried.
    ALWAYS = "always"
    UNKNOWN = "unknown"


class Answer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One cause of a red run. A field that does not apply to its kind is left out of the file."""

    kind: Kind
    #: It is empty for a fault that kept all tests from running.
    tests: tuple[str, ...]
    #: The answer in one sentence.
    headline: str
    #: It is false for a suspicion, which is all that there is if the search was stopped.
    confirmed: bool
    #: The id of the red run.
    run: str = ""
    #: The first test's error.
    error: str = ""
    #: What was seen, and what to do, in sentences.
    proof: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    #: The commands that show it.
    commands: tuple[str, ...] = ()
    ledger_entry: str = ""

    #: For a sanitized run: the sanitizer, the tests that pass without it, and what it has found.
    sanitize: Sanitizer = Sanitizer.NONE
    only_sanitized: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    #: For `flaky`: the share of runs that fail, and its 95% interval.
    rate: float | None = None
    interval: tuple[float, float] | None = None
    #: For `flaky`: a seed with which the tests always fail, and one with which they always pass.
    seed: int | None = None
    passing_seed: int | None = None

    #: For `order`: the tests after which these fail, or those without which they do. A bare path
    #: is a module that only has to be imported.
    polluters: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()

    #: For `dependency`.
    package: str | None = None
    last_good: str | None = None
    first_bad: str | None = None
    #: For `dependency`: a bug report for the package's tracker, in Markdown.
    upstream_report: str = ""
    #: For `commit`.
    commit: str | None = None
    #: For `uncommitted`.
    files: tuple[str, ...] = ()
    #: For those three: all that a bisection says.
    culprit: Culprit | None = None

    #: For `always`: the oldest commit that was tried, and how many commits lie after it.
    oldest: str | None = None
    commits_back: int | None = None


class Explanation(Struct, frozen=True, kw_only=True):
    """The result of one `harness why`."""

    format: int = FORMAT
    summary: str
    #: Every run of some tests.
    trials: int
    answers: tuple[Answer, ...]
    #: What ended the search early: `budget`, `interrupt` or `error`. It is empty if nothing did.
    stopped: str = ""

    @property
    def exit_code(self) -> Exit:
        """The exit code, which is 0 if every cause is known and confirmed."""
        is_open = any(one.kind is Kind.UNKNOWN or not one.confirmed for one in self.answers)
        return Exit.CODE if is_open or self.stopped else Exit.OK


class BriefAnswer(Struct, frozen=True):
    """The fields of an `Answer` that the bot's comment and the watch's issue show."""

    kind: str
    tests: tuple[str, ...] = ()
    headline: str = ""
    confirmed: bool = False
    advice: tuple[str, ...] = ()
    error: str = ""
    package: str | None = None
    first_bad: str | None = None
    commit: str | None = None
    polluters: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    upstream_report: str = ""


class BriefWhy(Struct, frozen=True):
    """The fields of an `Explanation` that the bot reads from a job of any release."""

    trials: int
    answers: tuple[BriefAnswer, ...]
    summary: str = ""
    stopped: str = ""


def as_advice(fix: str | None) -> tuple[str, ...]:
    """Return the fix of an error as a sentence of advice, or no advice if it has no fix."""
    return (f"{fix[:1].upper()}{fix[1:]}.",) if fix else ()
