"""The one result model. `report.json` is a `Run`; fields may be added, never changed."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from harness.base.errors import Exit, HarnessError

FORMAT = 1


class Outcome(StrEnum):
    """What happened."""

    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    NOT_RUN = "not-run"

    @property
    def is_failure(self) -> bool:
        return self not in (Outcome.PASSED, Outcome.SKIPPED, Outcome.NOT_RUN)

    @property
    def is_death(self) -> bool:
        """It costs its process."""
        return self in (Outcome.CRASHED, Outcome.TIMEOUT)


class Verdict(StrEnum):
    """What it means."""

    PASS = "pass"
    SKIP = "skip"
    BROKEN = "broken"
    FLAKY = "flaky"
    FIXED = "fixed"
    REGRESSION = "regression"
    MISSING = "missing"

    @property
    def is_green(self) -> bool:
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
    #: `collect`, `setup`, `call` or `teardown`.
    phase: str = ""
    #: The subtest or the fixture that it happened in.
    where: str = ""
    #: pytest counted it as xfailed.
    xfail: bool = False


class Listed(Struct, frozen=True, omit_defaults=True, gc=False):
    """The ledger entry behind a verdict, as it stood when the run was judged."""

    reason: str
    line: int
    issue: str = ""


class Result(Struct, frozen=True, omit_defaults=True, gc=False):
    #: pytest's node id. A module that can't be imported has its path, and a shared fixture that
    #: dies in teardown has `SCOPE::fixture:NAME`.
    id: str
    outcome: Outcome
    #: `missing` until the ledger has judged the result, so that an unjudged one is never green.
    verdict: Verdict
    duration: float = 0.0
    #: Empty unless `outcome` is a failure, in which case the first has that outcome.
    failures: tuple[Failure, ...] = ()
    #: Why it was skipped or not run, or the reason on its xfail mark.
    reason: str = ""
    #: The end of what a test that failed had printed.
    output: str = ""
    #: It passed against a strict xfail mark.
    xpass_strict: bool = False
    #: The failures before the retry that passed.
    retried: tuple[Failure, ...] = ()
    #: It failed among the other tests, and passed alone.
    depends_on_order: bool = False
    listed: Listed | None = None
    #: What the supervisor saw besides: a process left running, a rerun after out-of-memory.
    notes: tuple[str, ...] = ()
    #: The worker's slot, and the start in seconds since that of the run.
    worker: int = 0
    started: float = 0.0
    used_gpu: bool = False
    #: Peak bytes, where the array library reports them.
    gpu_memory: int | None = None


class Gpu(Struct, frozen=True):
    #: Its entry in CUDA_VISIBLE_DEVICES: an opaque string.
    id: str
    name: str
    #: The compute capability, like "9.0"; empty if unknown.
    capability: str
    memory: int
    free_memory: int
    uuid: str = ""


class Drift(Struct, frozen=True):
    """A pin that the environment does not hold. `installed` is None for an absent package."""

    package: str
    locked: str
    installed: str | None


class Environment(Struct, frozen=True, kw_only=True):
    """All that a result may depend on, besides the code. The ledger's `when` is judged on it."""

    suite: str
    #: In full, like "3.12.1".
    python: str
    #: `sys.platform` and `platform.machine()`.
    platform: str = ""
    arch: str = ""
    #: The CI runner's description, or else the host name.
    runner: str = ""
    #: The lock's path from the project's root, and its text.
    lock: str | None = None
    lock_text: str = ""
    #: What is installed, by normalised name.
    packages: dict[str, str] = {}
    use_installed: bool = False
    #: The path that the user gave for `--python`, if it was one.
    interpreter: str | None = None
    drift: tuple[Drift, ...] = ()
    #: The CUDA major of the lock; None in a CPU suite, as are the next three.
    cuda: int | None = None
    driver: str | None = None
    #: The newest CUDA that the driver supports, like "13.0".
    driver_cuda: str | None = None
    gpus: tuple[Gpu, ...] = ()
    commit: str | None = None
    dirty: bool = False
    seed: int = 0
    #: The variables that are set, from a fixed list of those that affect results.
    variables: dict[str, str] = {}


class Shard(Struct, frozen=True):
    #: From 1.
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

    @classmethod
    def of(cls, error: HarnessError) -> "Problem":
        return cls(error.message, error.exit_code, error.fix)


class Run(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    #: Sorts by start: `20261225-081735-cpu-3f2a`.
    id: str
    #: ISO 8601, in UTC.
    started: str
    duration: float = 0.0
    environment: Environment
    #: What the user passed to pytest, besides the suite's own arguments.
    pytest_args: tuple[str, ...] = ()
    #: The user's arguments left some of the suite out, so an absent test proves nothing.
    filtered: bool = False
    shard: Shard | None = None
    workers: int = 0
    #: Seconds for one test; 0 for no limit.
    timeout: float = 0.0
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    #: Those of the warnings that came from the ledger, and are made anew when the run is judged
    #: again. None in a report of the first release, which did not record this.
    ledger_warnings: tuple[str, ...] | None = None
    #: What other pytest plugins added to pytest's summary, such as a coverage table.
    plugin_summary: str = ""
    #: The id of the run that `harness reproduce` took this one's packages from.
    reproduces: str = ""
    tests: tuple[Result, ...] = ()

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(result.verdict for result in self.tests)

    @property
    def exit_code(self) -> Exit:
        return exit_code(self.problems, self.tests)


def exit_code(problems: Iterable[Problem], results: Iterable[Result]) -> Exit:
    """The gravest wins: the verdicts of a run on a bad machine say nothing about the code."""
    red = any(not result.verdict.is_green for result in results)
    return max([Exit.CODE if red else Exit.OK, *(problem.exit_code for problem in problems)])
