"""The one result model. `report.json` is a `Run`, so fields may be added but never changed."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from harness.base.errors import Exit, HarnessError
from harness.model.sanitizers import Finding, Sanitizer

#: The version of the format of `report.json`.
FORMAT = 1


class Outcome(StrEnum):
    """What happened to a test, whatever the ledger says of it."""

    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    NOT_RUN = "not-run"

    @property
    def is_failure(self) -> bool:
        """Say whether the test went wrong in any way."""
        return self not in (Outcome.PASSED, Outcome.SKIPPED, Outcome.NOT_RUN)

    @property
    def ends_process(self) -> bool:
        """Say whether the test took its process with it, by a crash or a timeout."""
        return self in (Outcome.CRASHED, Outcome.TIMEOUT)


class Verdict(StrEnum):
    """What an outcome means under the ledger.

    A failure is `broken` if the ledger or an xfail mark expects it, and otherwise a `regression`.
    A listed test that passes is `fixed`, which is red until its entry is removed. A test that is
    listed as flaky, or that passed on a retry, is `flaky`. One not run or not judged is `missing`.
    """

    PASS = "pass"
    SKIP = "skip"
    BROKEN = "broken"
    FLAKY = "flaky"
    FIXED = "fixed"
    REGRESSION = "regression"
    MISSING = "missing"

    @property
    def is_green(self) -> bool:
        """Say whether a run may have this verdict and still exit with 0."""
        return self not in (Verdict.FIXED, Verdict.REGRESSION, Verdict.MISSING)


class Failure(Struct, frozen=True, omit_defaults=True, gc=False):
    """One way in which a test went wrong. Subtests and teardown can give a test several."""

    outcome: Outcome
    #: The exception's class name. For a crash: `SIGSEGV`, `CUDA_ERROR_ILLEGAL_ADDRESS` or `exit`.
    raises: str = ""
    #: The exception's classes as `module.Name`, its own first, without `BaseException`.
    classes: tuple[str, ...] = ()
    message: str = ""
    #: The traceback, or the stacks of a process that crashed or hung.
    details: str = ""
    #: The phase is `collect`, `setup`, `call` or `teardown`.
    phase: str = ""
    #: The subtest or the fixture that it happened in.
    where: str = ""
    #: Whether pytest counted it as xfailed.
    xfail: bool = False
    #: The statements of the test's own file that were running, one a line and the outermost first.
    #: They have no layout or line numbers. One that its function repeats ends in `#2` or `#3`.
    #: It is empty if this is unknown, as after a crash or a timeout.
    statement: str = ""
    #: The innermost line of the project's own code that was running, as `path:line` from its root.
    place: str = ""
    #: Whether the exception is a warning about what the line at `place` does, and not about a call
    #: inside a dependency.
    warned_at_place: bool = False
    #: The memory bug behind it, if a sanitizer has seen one. Reruns may add to this and to
    #: `details`, but they never change the fields that the ledger compares.
    finding: Finding | None = None


class Listed(Struct, frozen=True, omit_defaults=True, gc=False):
    """The ledger entry behind a verdict, as it stood when the run was judged."""

    reason: str
    line: int
    issue: str = ""


class Result(Struct, frozen=True, omit_defaults=True, gc=False):
    """The outcome and the verdict of one test in one run, with all that was recorded of it."""

    #: pytest's node id. A module that can't be imported has its path, and a shared fixture that
    #: dies in teardown has `SCOPE::fixture:NAME`.
    id: str
    outcome: Outcome
    #: It is `missing` until the ledger has judged the result, so an unjudged one is never green.
    verdict: Verdict
    duration: float = 0.0
    #: There are none unless `outcome` is a failure, and then the first has that outcome.
    failures: tuple[Failure, ...] = ()
    #: Why it was skipped or not run, or the reason on its xfail mark.
    reason: str = ""
    #: The end of what a test that failed had printed.
    output: str = ""
    #: Whether it passed against a strict xfail mark.
    xpass_strict: bool = False
    #: The failures before the retry that passed.
    retried: tuple[Failure, ...] = ()
    #: Whether it failed among the other tests, and passed alone.
    depends_on_order: bool = False
    #: Whether it failed under the sanitizer, and passed without.
    only_sanitized: bool = False
    #: Whether it failed, and a mark ties it to earlier tests without which it can't be rerun.
    needs_earlier_tests: bool = False
    listed: Listed | None = None
    #: What else the supervisor saw, such as a process left running or a rerun for lack of memory.
    notes: tuple[str, ...] = ()
    #: The slot of the worker that ran it, and when it began, in seconds since the run's start.
    worker: int = 0
    started: float = 0.0
    used_gpu: bool = False
    #: The peak use in bytes, if the array library reports it.
    gpu_memory: int | None = None
    #: Under a sanitizer, the number of its allocations that were guarded, and of those that were
    #: not, by the reason.
    guarded: int = 0
    unguarded: dict[str, int] = {}
    #: In a timed run, the seconds that one call of its benchmark took, if the test passed.
    timing: float | None = None

    @property
    def has_finding(self) -> bool:
        """Say whether a sanitizer has found the bug behind any of its failures."""
        return any(failure.finding for failure in self.failures)

    @property
    def declined_to_run(self) -> bool:
        """Say whether the test was skipped, or gave up through `pytest.xfail()`."""
        gave_up = bool(self.failures) and all(one.raises == "XFailed" for one in self.failures)
        return self.outcome is Outcome.SKIPPED or gave_up


class Gpu(Struct, frozen=True):
    """One GPU or MIG slice that a run may use. Memory is in bytes, and 0 if it is unknown."""

    #: The entry that selects it in CUDA_VISIBLE_DEVICES. Treat it as an opaque string.
    id: str
    name: str
    #: The compute capability, like "9.0". It is empty if it is unknown.
    capability: str
    memory: int
    free_memory: int
    uuid: str = ""
    #: Its compute mode lets only one process at a time have a context on it.
    exclusive_process: bool = False


class Drift(Struct, frozen=True):
    """A pin that the environment does not hold. `installed` is None for an absent package."""

    package: str
    locked: str
    installed: str | None


class FileState(Struct, frozen=True, omit_defaults=True, gc=False):
    """A file that no commit names, as it was when a run began."""

    #: It stands for the file's content. It is empty for a log of the run's own output.
    digest: str = ""
    #: When it was last written, in seconds since 1970. It is None for a file that git tracks.
    written: float | None = None


class Environment(Struct, frozen=True, kw_only=True):
    """All that a result may depend on, besides the code. The ledger's `when` is judged on it."""

    suite: str
    #: The full version, like "3.12.1".
    python: str
    #: Whether that Python is built without the GIL.
    free_threaded: bool = False
    #: The values of `sys.platform` and `platform.machine()`.
    platform: str = ""
    arch: str = ""
    #: The CI runner's description, or else the host name.
    runner: str = ""
    #: The lock's path from the project's root, and its text.
    lock: str | None = None
    lock_text: str = ""
    #: The platform in the lock's name. It is empty for the suite's first platform.
    lock_platform: str = ""
    #: The suite's `resolution`.
    resolution: str = "newest"
    #: The hash of each wheel of `--project-wheel`, by its path from the project's root.
    project_wheels: dict[str, str] = {}
    #: The version of each installed package, by its normalised name.
    packages: dict[str, str] = {}
    use_installed: bool = False
    #: The path that the user gave for `--python`, if it was one.
    interpreter: str | None = None
    drift: tuple[Drift, ...] = ()
    #: The CUDA major of the lock. A CPU suite has none, and leaves the next three empty too.
    cuda: int | None = None
    driver: str | None = None
    #: The newest CUDA that the driver supports, like "13.0".
    driver_cuda: str | None = None
    gpus: tuple[Gpu, ...] = ()
    commit: str | None = None
    dirty: bool = False
    #: The files that `commit` does not name, by their paths: the uncommitted changes, or all files
    #: where there is no commit. It is empty for a clean checkout, and None if it was not recorded.
    changes: dict[str, FileState] | None = None
    #: A digest that is the same for the shards that ran in one folder of one machine.
    checkout: str = ""
    #: The suite's `skips`. With "listed", the ledger must list each skip.
    skips: str = "any"
    #: The sanitizer that the tests ran under.
    sanitize: Sanitizer = Sanitizer.NONE
    #: The suite's own, which a run gets unless `--sanitize` names another.
    suite_sanitize: Sanitizer = Sanitizer.NONE
    seed: int = 0
    #: The variables that are set, from a fixed list of those that affect results.
    variables: dict[str, str] = {}

    @property
    def python_name(self) -> str:
        """Return the Python as reports show it, like `3.12.1`, or `3.14.2t` without the GIL."""
        return self.python + ("t" if self.free_threaded else "")


class Shard(Struct, frozen=True):
    """The part of a suite that a run took, when several jobs share the suite."""

    #: The shards are numbered from 1.
    index: int
    count: int
    #: The collected tests that were left to the other shards.
    elsewhere: tuple[str, ...] = ()


class Problem(Struct, frozen=True):
    """A fault of the run as a whole, which no test is to blame for."""

    message: str
    exit_code: Exit
    fix: str = ""
    details: str = ""
    #: The signal that killed one of pytest's processes, like `SIGSEGV`, if that is the problem.
    signal: str = ""
    #: The GPU library that failed the first check, if that is the problem. Other pins may cure it.
    library: str = ""

    @classmethod
    def of(cls, error: HarnessError) -> "Problem":
        """Return the problem that records an error in a run."""
        return cls(error.message, error.exit_code, error.fix)


class WarningGroup(Struct, frozen=True):
    """A warning that pytest recorded, with all the times that one place raised it."""

    #: The warning's class, like `DeprecationWarning`.
    category: str
    message: str
    #: The file and line that it comes from. A file of the project starts at the project's root.
    place: str
    count: int = 1
    #: The first few tests that raised it. There are none if it came outside any test.
    tests: tuple[str, ...] = ()


class Run(Struct, frozen=True, kw_only=True):
    """One run of one suite in one environment, as `report.json` stores it."""

    format: int = FORMAT
    #: An id like `20261225-081735-cpu-3f2a`, so that ids sort by the start of their runs.
    id: str
    #: The time of the start, in ISO 8601 and UTC.
    started: str
    duration: float = 0.0
    environment: Environment
    #: What the user passed to pytest, besides the suite's own arguments.
    pytest_args: tuple[str, ...] = ()
    #: Whether the user's arguments may have left tests out, so that an absent test proves nothing.
    filtered: bool = False
    #: It is `filtered` only because of arguments whose effect is unknown, and not by a selection.
    maybe_whole: bool = False
    shard: Shard | None = None
    workers: int = 0
    #: The time limit of one test in seconds, or 0 for no limit.
    timeout: float = 0.0
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    #: Those of the warnings that came from the ledger, and are made anew when the run is judged
    #: again. It is None in a report of the first release, which did not record this.
    ledger_warnings: tuple[str, ...] | None = None
    #: Remarks for the user that are no cause for concern, such as a hint on speed.
    notes: tuple[str, ...] = ()
    #: The warnings of the tests and of what they import, the most frequent first.
    test_warnings: tuple[WarningGroup, ...] = ()
    #: The lines that pytest's plugins and the project's conftests added to pytest's header.
    plugin_header: tuple[str, ...] = ()
    #: The arguments that make pytest's plugins use this run's seeds again.
    seed_args: tuple[str, ...] = ()
    #: Whether pytest's `-r` asked for the reasons of skips, as `-ra` and `-rs` do.
    show_skips: bool = False
    #: What other pytest plugins added to pytest's summary, such as a coverage table.
    plugin_summary: str = ""
    #: The id of the run that `harness reproduce` took this one's packages from.
    reproduces: str = ""
    tests: tuple[Result, ...] = ()

    @property
    def counts(self) -> Counter[Verdict]:
        """Return the number of tests that have each verdict."""
        return Counter(result.verdict for result in self.tests)

    @property
    def exit_code(self) -> Exit:
        """Return the code that the run exits with."""
        return exit_code(self.problems, self.tests)


def exit_code(problems: Iterable[Problem], results: Iterable[Result]) -> Exit:
    """Return the highest exit code that the problems and the verdicts call for.

    The highest wins because the verdicts of a run on a bad machine say nothing about the code.
    """
    red = any(not result.verdict.is_green for result in results)
    return max([Exit.CODE if red else Exit.OK, *(problem.exit_code for problem in problems)])
