"""Which tests a trial runs, and what it changes about the way in which they run."""

from dataclasses import dataclass, replace

from msgspec import structs

from harness.model import Run, Sanitizer, test_ids
from harness.runner import RunRequest
from harness.runner.pytest_args import without_paths


@dataclass(frozen=True)
class Selection:
    """The tests of one trial. What is left at its default stays as the search's request has it."""

    #: The tests whose results are wanted, in the order in which they run. With none, all run.
    tests: tuple[str, ...] = ()
    #: The tests that run before them. A bare path is a module that is only imported.
    before: tuple[str, ...] = ()
    #: Run the whole suite, although only the results of `tests` are wanted.
    whole_suite: bool = False
    #: Run no test. The question is only whether the project builds, and its GPU library works.
    check_only: bool = False
    #: Pairs of a file or function of `tests`, and the id that it has in the code under test.
    moved: tuple[tuple[str, str], ...] = ()
    workers: int | None = None
    #: Another number for every seed: the harness's, that of Python's hashes, and those of plugins.
    seed: int | None = None
    sanitize: Sanitizer | None = None
    #: Another seed for Python's hashes alone.
    hash_seed: int | None = None

    @property
    def is_everything(self) -> bool:
        """Whether the whole suite runs."""
        return self.whole_suite or not self.tests or "" in self.tests

    def applied_to(self, request: RunRequest) -> RunRequest:
        """Return the request that runs this selection."""
        there = dict(self.moved)
        first = [one for one in self.before if not test_ids.is_path(one)]
        only = () if self.is_everything else (*first, *self.tests)
        request = replace(
            request,
            only=tuple(test_ids.moved(test, there) for test in only),
            in_order=bool(only),
            imports=tuple(filter(test_ids.is_path, self.before)),
            known_ids=tuple(test_ids.moved(test, there) for test in request.known_ids),
            workers=request.workers if self.workers is None else self.workers,
            sanitize=self.sanitize or request.sanitize,
        )
        if self.moved and only:  # The paths that the user gave are today's.
            args = without_paths(request.pytest_args, request.project.root)
            request = replace(request, pytest_args=args)
        if self.hash_seed is not None:
            variables = {**request.variables, "PYTHONHASHSEED": str(self.hash_seed)}
            request = replace(request, variables=variables)
        return request if self.seed is None else _with_seed(request, self.seed)

    def with_todays_ids(self, run: Run) -> Run:
        """Return a run of this selection, with each moved test under the id that it has today."""
        if not (today := {old: new for new, old in self.moved}):
            return run
        tests = (
            structs.replace(result, id=test_ids.moved(result.id, today)) for result in run.tests
        )
        return structs.replace(run, tests=tuple(tests))


def is_seed(arg: str) -> bool:
    """Say whether a pytest argument is like those of a run's `seed_args`."""
    return arg.startswith("--") and "=" in arg and arg.partition("=")[0].endswith("seed")


def _with_seed(request: RunRequest, seed: int) -> RunRequest:
    args = (
        f"{arg.partition('=')[0]}={seed}" if is_seed(arg) else arg for arg in request.pytest_args
    )
    variables = {**request.variables, "PYTHONHASHSEED": str(seed)}
    return replace(request, seed=seed, pytest_args=tuple(args), variables=variables)
