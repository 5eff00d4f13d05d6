"""Running the plan of a reproduction, and comparing the new run with the recorded one."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import msgspec

from harness.envs import Env, ReadyEnv, Say, quiet
from harness.envs.pixi.pins import is_pixi_run
from harness.model import LockId, Result, Run
from harness.runner import Progress, RunRequest, choose_env, run_suite
from harness.runs.facts import RUNNER, Difference, differences
from harness.runs.reproduce.pixi_env import recorded_pixi_env
from harness.runs.reproduce.plan import ReproductionPlan
from harness.runs.reproduce.recorded_env import recorded_env


@dataclass(frozen=True)
class Reproduction:
    """A plan, and the new run that came of it."""

    plan: ReproductionPlan
    run: Run

    @property
    def unmatched(self) -> list[Difference]:
        """The facts in which the new run differs from the recorded one, besides the runner."""
        found = differences(self.plan.recorded.environment, self.run.environment)
        return [difference for difference in found if difference.fact != RUNNER]

    @property
    def failures(self) -> list[Result]:
        """The red results of the recorded run that were to be repeated."""
        if not self.plan.user_chose_tests:
            return list(self.plan.failures)
        ran = {result.id for result in self.run.tests}
        return [failure for failure in self.plan.failures if failure.id in ran]

    @property
    def not_reproduced(self) -> list[tuple[Result, Result | None]]:
        """The failures that did not come back in the same way, each with its new result."""
        new = {result.id: result for result in self.run.tests}
        pairs = ((before, new.get(before.id)) for before in self.failures)
        return [(before, after) for before, after in pairs if _symptom(before) != _symptom(after)]


def _symptom(result: Result | None) -> tuple[str, ...]:
    """Return a result's outcome and its first exception, which must agree in a reproduction."""
    if result is None:
        return ()
    return (result.outcome, result.failures[0].raises) if result.failures else (result.outcome,)


def reproduce(
    request: RunRequest, plan: ReproductionPlan, progress: Progress, trust_urls: bool = False
) -> Reproduction:
    """Run a plan. The request says where to run, and the plan says what and how."""
    recorded = plan.recorded
    for line in plan.left_out:
        progress.say(f"warning: {line}")
    env: Env
    if request.use_installed:
        env = choose_env(request)
    elif request.suite_config.pixi or is_pixi_run(recorded.environment):
        env = recorded_pixi_env(request, recorded)
    else:
        env = recorded_env(request, recorded, trust_urls)
    request = replace(
        request,
        env=_AnnouncedEnv(env, plan.variables),
        variables=plan.variables,
        pytest_args=plan.pytest_args,
        only=plan.only,
        check_paths=False,
        workers=plan.workers if request.workers is None else request.workers,
        timeout=max(recorded.timeout, 0),
        seed=recorded.environment.seed,
        sanitize=recorded.environment.sanitize,
        save_durations=False,
    )
    run = run_suite(request, progress)
    return Reproduction(plan, msgspec.structs.replace(run, reproduces=recorded.id))


@dataclass(frozen=True)
class _AnnouncedEnv:
    """An `Env` that opens another, and then says which interpreter and variables are used."""

    env: Env
    variables: Mapping[str, str]

    @property
    def lock_id(self) -> LockId:
        return self.env.lock_id

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        with self.env.open(say) as ready:
            settings = ", ".join(f"{name}={value}" for name, value in self.variables.items())
            say(f"Using {ready.python}" + (f" with {settings}" if settings else ""))
            yield ready
