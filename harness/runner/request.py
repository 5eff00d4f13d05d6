"""What to run, as one value. Every command that runs tests makes one and calls `run_suite`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from harness.config import Project, Suite
from harness.envs import Env
from harness.model import LockId, Sanitizer


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """A suite, where to run it, which of its tests, and how. What is None is chosen for you."""

    project: Project
    #: The suite's name.
    suite: str

    # Where to run.
    #: A version, or with `use_installed` also the path of an interpreter.
    python: str | None = None
    cuda: int | None = None
    #: One of the suite's platforms, which this machine must be.
    platform: str | None = None
    use_installed: bool = False
    wheels: Path | None = None
    #: Wheels to test in place of the project's sources.
    project_wheels: tuple[Path, ...] = ()
    #: An environment of the caller's own, such as a trial's. It overrides all of the above.
    env: Env | None = None
    #: More environment variables for the tests. An empty value unsets the variable.
    variables: Mapping[str, str] = field(default_factory=dict)

    # Which tests.
    pytest_args: tuple[str, ...] = ()
    #: Run these alone: exact ids of tests, or paths of modules and folders.
    only: tuple[str, ...] = ()
    #: Run the tests in the order of `only`, and not in pytest's.
    in_order: bool = False
    #: More files to import, although none of their tests is among `only`.
    imports: tuple[str, ...] = ()
    #: The ids that another environment gave the tests, in the order of collection. A case whose
    #: parameters are spelt otherwise here is selected and reported under that id.
    known_ids: tuple[str, ...] = ()
    #: Run the tests that depend on those of `only` too.
    with_dependents: bool = False
    #: Returns the ids that earlier runs left red, for pytest's `--lf` and `--sw`.
    red_before: Callable[[], Collection[str]] = tuple
    #: The shard's index, from 1, and the number of shards.
    shard: tuple[int, int] | None = None
    #: Refuse to start if one of the suite's paths is missing. Otherwise that is left to pytest,
    #: whose refusal is a problem of the run: an old commit may not have the tests yet.
    check_paths: bool = True

    # How.
    #: None does as the suite, or else the project's pytest settings, say.
    workers: int | Literal["auto"] | None = None
    #: Seconds for one test; 0 for no limit.
    timeout: float | None = None
    retries: int = 0
    seed: int = 0
    #: None does as the suite says.
    sanitize: Sanitizer | None = None
    #: Run only the benchmarks, and time them: in one process, with no sanitizer, and with a GPU to
    #: themselves.
    is_timed: bool = False
    #: Run nothing, and give every test as `not-run`.
    collect_only: bool = False
    #: Rerun some regressions, to see whether they depend on the order of the tests, and to explain
    #: what a sanitizer has found.
    check_order: bool = True
    #: Store the durations, from which the next run chooses its number of workers.
    save_durations: bool = True

    @classmethod
    def for_lock(cls, project: Project, lock_id: LockId) -> Self:
        """Return the request that runs a lock's whole suite, in the usual way."""
        return cls(
            project=project,
            suite=lock_id.suite,
            python=lock_id.python,
            cuda=lock_id.cuda,
            platform=project.platform(lock_id),
        )

    @property
    def suite_config(self) -> Suite:
        """Return the suite as `harness.yaml` has it. Raise an `InputError` if it has none such."""
        return self.project.suite(self.suite)

    @property
    def sanitizer(self) -> Sanitizer:
        """Return the sanitizer to run under, which is the suite's unless the request names one."""
        return Sanitizer.NONE if self.is_timed else self.sanitize or self.suite_config.sanitize
