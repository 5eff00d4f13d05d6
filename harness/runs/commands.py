"""The commands that reports offer, as lists of words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from harness.model import Environment, Outcome, Result, Run, minor
from harness.model.test_ids import scope_of

# Their values may look like a path of tests.
_TAKES_A_PATH = {"-k", "-m", "-p", "--cov", "--deselect", "--ignore", "--rootdir", "--confcutdir"}
# These pick tests by what an earlier run did.
_STATEFUL = {"--lf", "--last-failed", "--sw", "--stepwise"}


def target_flags(environment: Environment) -> list[str]:
    """Those that `run` and `bisect` share."""
    cuda = [] if environment.cuda is None else ["--cuda", str(environment.cuda)]
    seed = ["--seed", str(environment.seed)] if environment.seed else []
    return ["--python", environment.interpreter or minor(environment.python), *cuda, *seed]


def bisect_flags(environment: Environment) -> list[str]:
    """An interpreter's path means nothing without `--use-installed`."""
    return [*target_flags(environment), *(["--use-installed"] if environment.interpreter else [])]


def run_command(run: Run, timed: bool = False) -> list[str]:
    """`harness run` with the run's own flags, and no test chosen yet."""
    environment = run.environment
    if run.reproduces:  # `harness run` would go back to the project's own lock
        installed = ["--use-installed"] if environment.use_installed else []
        return ["harness", "reproduce", run.id, "--all", *installed]
    return [
        *("harness", "run", environment.suite, *target_flags(environment)),
        *(["--use-installed"] if environment.use_installed else []),
        *(["--timeout", f"{run.timeout:g}"] if timed and run.timeout else []),
    ]


class Reruns:
    """Commands that run some of a run's tests again."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.options = list(options_of(run))

    def alone(self, results: Sequence[Result], limit: int) -> list[str]:
        timed = any(result.outcome is Outcome.TIMEOUT for result in results)
        chosen = [*self.options, *self.names([result.id for result in results])[:limit]]
        return run_command(self._run, timed) + (["--", *chosen] if chosen else [])

    def names(self, tests: Sequence[str]) -> list[str]:
        """A function stands for its cases, if they are several and all among the tests."""
        chosen = Counter(map(_function, tests))
        whole = {name for name, cases in chosen.items() if 1 < cases == self._cases[name]}
        return selectors(name if (name := _function(test)) in whole else test for test in tests)

    @cached_property
    def _cases(self) -> Counter[str]:
        return Counter(_function(result.id) for result in self._run.tests)

    def together(self) -> list[str]:
        """The whole run again, for a test that fails only among the others."""
        run = self._run
        shard = ["--shard", f"{run.shard.index}/{run.shard.count}"] if run.shard else []
        chosen = ["--", *run.pytest_args] if run.pytest_args else []
        return [*run_command(run, timed=True), "-n", str(run.workers), *shard, *chosen]


def _function(test: str) -> str:
    bracket = test.find("[", test.find("::"))
    return test[:bracket] if bracket > 0 else test


def selectors(ids: Iterable[str]) -> list[str]:
    """What pytest takes for these results. A shared fixture is reached through its scope."""
    scopes = dict.fromkeys(scope_of(test) for test in ids)
    if "" in scopes:
        return []
    return [f"./{scope}" if scope[0] in "-@" else scope for scope in scopes]


def options_of(run: Run) -> Iterator[str]:
    """The user's pytest arguments, less the paths, which would bring in other tests."""
    for before, word in zip(("", *run.pytest_args), run.pytest_args, strict=False):
        if before in _TAKES_A_PATH or not (word in _STATEFUL or names_tests(word, run)):
            yield word


def names_tests(word: str, run: Run) -> bool:
    if word.startswith("-"):
        return False
    path = word.partition("::")[0].removeprefix("./").rstrip("/")
    if "::" in word or path.endswith(".py") or word in (".", "./"):
        return True
    return any(f"/{path}/" in f"/{result.id}" for result in run.tests)
