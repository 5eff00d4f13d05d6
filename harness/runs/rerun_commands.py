"""The `harness` commands that rerun a run's tests, each as a list of words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from harness.config.pixi import PIXI_LOCK
from harness.model import Environment, LockId, Outcome, Result, Run, test_ids
from harness.runner.pytest_args import may_take_value

#: A command names at most this many tests, and so does the list that a report prints above it.
NAMED_TESTS = 10

# The value of one of these pytest options may look like a path of tests.
_TAKES_A_PATH = {"-k", "-m", "-p", "--cov", "--deselect", "--ignore", "--rootdir", "--confcutdir"}
# These pytest options pick tests by what the previous run did.
_STATEFUL = {"--lf", "--last-failed", "--sw", "--stepwise", "--sw-skip", "--stepwise-skip"}


def run_command(run: Run, with_timeout: bool = False) -> list[str]:
    """Return the command that runs a suite the way that `run` did, with no test chosen yet.

    For a run of `harness reproduce`, that is `harness reproduce` again, since `harness run` would
    go back to the project's own lock.
    """
    environment = run.environment
    installed = ["--use-installed"] if environment.use_installed else []
    if run.reproduces:
        return ["harness", "reproduce", run.id, "--all", *installed]
    timeout = ["--timeout", f"{run.timeout:g}"] if with_timeout and run.timeout else []
    wheels = [word for path in environment.project_wheels for word in ("--project-wheel", path)]
    flags = [*_shared_flags(environment), *installed, *wheels, *timeout]
    return ["harness", "run", environment.suite, *flags]


def bisect_flags(environment: Environment) -> list[str]:
    """Return the flags that make `harness bisect` use a run's Python, CUDA, seed and sanitizer.

    The path of an interpreter is accepted only together with `--use-installed`. In a pixi suite,
    each commit's lock decides the Python.
    """
    if environment.lock == PIXI_LOCK:
        return _shared_flags(environment)[2:]
    installed = ["--use-installed"] if environment.interpreter else []
    return [*_shared_flags(environment), *installed]


def _shared_flags(environment: Environment) -> list[str]:
    """Return the flags that `harness run` and `harness bisect` both take."""
    cuda = [] if environment.cuda is None else ["--cuda", str(environment.cuda)]
    seed = ["--seed", str(environment.seed)] if environment.seed else []
    is_sanitized = environment.sanitize.tools or environment.suite_sanitize.tools
    mode = ["--sanitize", environment.sanitize.value] if is_sanitized else []
    python = environment.interpreter or LockId.of(environment).python
    return ["--python", python, *cuda, *seed, *mode]


class Reruns:
    """Builds the commands that run some of one run's tests again."""

    def __init__(self, run: Run) -> None:
        self._run = run
        #: The pytest options that every such command passes on.
        self.options = list(pytest_options(run))

    def alone(self, results: Sequence[Result]) -> list[str]:
        """Return the command that runs the first `NAMED_TESTS` of these tests, and no others."""
        timed_out = any(result.outcome is Outcome.TIMEOUT for result in results)
        tests = self.shortest_selectors([result.id for result in results])[:NAMED_TESTS]
        return [*run_command(self._run, timed_out), *for_pytest([*self.options, *tests])]

    def together(self) -> list[str]:
        """Return the command for the whole run, for a test that fails only among the others."""
        run = self._run
        shard = ["--shard", f"{run.shard.index}/{run.shard.count}"] if run.shard else []
        command = run_command(run, with_timeout=True)
        return [*command, "-n", str(run.workers), *shard, *for_pytest(seeded_args(run))]

    def shortest_selectors(self, tests: Sequence[str]) -> list[str]:
        """Return pytest arguments that select exactly these tests of the run.

        A function stands for its cases if it has several, and all of them are among the tests.
        """
        functions = [test_ids.function_of(test) for test in tests]
        whole = {
            name for name, cases in Counter(functions).items() if 1 < cases == self._cases[name]
        }
        return selectors(
            function if function in whole else test
            for test, function in zip(tests, functions, strict=True)
        )

    @cached_property
    def _cases(self) -> Counter[str]:
        """The number of cases that each function has in the run."""
        return Counter(test_ids.function_of(result.id) for result in self._run.tests)


def for_pytest(args: Sequence[str]) -> list[str]:
    """Return the end of a command that hands `args` to pytest. It is empty if they are."""
    return ["--", *args] if args else []


def selectors(tests: Iterable[str]) -> list[str]:
    """Return the pytest arguments that select the results with these ids.

    A shared fixture is selected through its scope. If that is the whole session, no argument is
    needed. A path that pytest would take for an option or a file of arguments gets `./` in front.
    """
    scopes = dict.fromkeys(map(test_ids.scope_of, tests))
    if "" in scopes:
        return []
    return [f"./{scope}" if scope.startswith(("-", "@")) else scope for scope in scopes]


def pytest_options(run: Run) -> Iterator[str]:
    """Yield the user's pytest arguments and the plugins' seeds, but none that pick other tests."""
    for previous, word in pairwise(("", *seeded_args(run))):
        # A word that may be a flag's value is kept, unless the run has tests of that name.
        is_choice = names_tests(word, run) and (
            not may_take_value(previous) or _has_results(word, run)
        )
        if previous in _TAKES_A_PATH or not (word in _STATEFUL or is_choice):
            yield word


def seeded_args(run: Run) -> list[str]:
    """Return the user's pytest arguments, with the seeds that the plugins really used.

    A seed that the user gave is left out, since it may be a word like `last`.
    """
    seeds = {word.partition("=")[0] for word in run.seed_args if "=" in word}
    kept = [
        word
        for previous, word in pairwise(("", *run.pytest_args))
        if previous not in seeds and word.partition("=")[0] not in seeds
    ]
    return [*kept, *run.seed_args]


def names_tests(word: str, run: Run) -> bool:
    """Say whether a pytest argument is a test id, a test file or a folder of the run's tests."""
    looks_like_tests = not test_ids.is_path(word) or word.endswith(".py")
    return not word.startswith("-") and (looks_like_tests or _has_results(word, run))


def _has_results(word: str, run: Run) -> bool:
    """Say whether the run has results in the file or folder that a pytest argument names."""
    if word in (".", "./"):
        return True
    path = "/" + test_ids.path_of(word).removeprefix("./").strip("/")
    files = {f"/{test_ids.path_of(result.id)}" for result in run.tests}
    return any(f"{path}/" in f"{file}/" or path.endswith(file) for file in files)
