"""The machine as the cause: a check that fails, or the same code and pins passing elsewhere."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.base.text import gist, label, some
from harness.model import Environment, LockId, Problem, Run, Verdict
from harness.runs import facts
from harness.runs.rerun_commands import pytest_options
from harness.trials.selection import Selection, is_seed
from harness.why.case import Case
from harness.why.red_runs import code_changes
from harness.why.result import Answer, Kind, as_advice

#: A test has to fail in this many runs here before a pass elsewhere is not put down to luck.
_STEADY_RUNS = 12
_OF_THE_MACHINE = (facts.Kind.MACHINE, facts.Kind.PYTHON, facts.Kind.VARIABLE)


def failed_check(run: Run, problem: Problem) -> Answer:
    """Return the answer for a run that a check of its machine stopped. No result of it counts."""
    runner = f" on {label(run.environment.runner)}" if run.environment.runner else ""
    fix = as_advice(problem.fix)
    return Answer(
        kind=Kind.MACHINE,
        tests=tuple(result.id for result in run.tests if result.verdict is Verdict.REGRESSION),
        headline=f"The machine: {gist(problem.message, 400)}",
        confirmed=True,
        run=run.id,
        proof=(f"That check failed{runner}, so the run says nothing about the code.",),
        advice=(*fix, "`harness doctor` repeats the checks. Until they pass, use another machine."),
    )


def machine_problem(run: Run) -> Problem | None:
    """Return the fault of the machine that a run had, if it had one."""
    return next((one for one in run.problems if one.exit_code == Exit.MACHINE), None)


def passes_elsewhere(case: Case, tests: Sequence[str], selection: Selection) -> list[str]:
    """Settle the tests that keep failing here, and passed in a run of the same code and pins.

    Return those of them that turn out to pass here too.
    """
    by_luck = []
    for test in () if case.red_run.other_code else tests:
        if not (
            twin := next((one for one in case.passing_runs(test) if _is_twin(one, case)), None)
        ):
            continue
        runner = twin.environment.runner
        where = f"on {label(runner)}" if runner != case.run.environment.runner else "on this runner"
        headline = f"The machine: the same code and pins passed {where}, in run {label(twin.id)}."
        case.lead(case.answer(Kind.MACHINE, [test], headline))
        if not all(case.fails(test, selection, attempt) for attempt in range(_STEADY_RUNS)):
            by_luck.append(test)
            continue
        proof = f"Here it failed in all of {_STEADY_RUNS} runs."
        case.settle(_answer(case, [test], headline, proof, twin.environment))
    return by_luck


def failing_twins(case: Case, test: str) -> int:
    """Return how many other runs of the same code and pins a test was red in."""
    twins = (run for run in case.red_run.others if _is_twin(run, case))
    return sum(any(one.id == test and one.failures for one in run.tests) for run in twins)


def _is_twin(other: Run, case: Case) -> bool:
    """Say whether another run had the red run's code, packages, sanitizer and arguments."""
    here, there = case.run.environment, other.environment

    def given(run: Run) -> object:
        env, args = run.environment, [arg for arg in pytest_options(run) if not is_seed(arg)]
        pins = env.packages if env.use_installed else env.lock_text
        return env.commit, LockId.of(env).name, pins, env.project_wheels, env.sanitize, args

    has_same_files = code_changes(here) is not None and code_changes(here) == code_changes(there)
    return bool(here.commit) and has_same_files and given(case.run) == given(other)


def passes_here(case: Case, tests: Sequence[str], runs: int) -> bool:
    """Settle tests that never fail here, if the red run's machine is another. Say whether it is."""
    here = case.collected.environment
    if not list(_differences(case.run.environment, here)):
        return False
    where = label(case.run.environment.runner or "another machine")
    headline = f"The machine: it failed on {where}, and the same code and pins pass here."
    proof = (
        f"It passed in all of {runs} runs here, and among the other tests. "
        f"A failure by chance that is rarer than 1 in {max(runs // 3, 1)} can't be ruled out."
    )
    case.settle(_answer(case, tests, headline, proof, here))
    return True


def other_packages(case: Case) -> list[str]:
    """Return the packages in which the trials differ from the red run."""
    if not (case.run.environment.use_installed or case.workspace.overlay):
        return []
    found = facts.differences(case.run.environment, case.collected.environment)
    kinds = (facts.Kind.PACKAGE, facts.Kind.CUDA_LIBRARY)
    return [one.fact.name for one in found if one.fact.kind in kinds]


def only_in_working_tree(case: Case, tests: Sequence[str]) -> None:
    """Settle tests that a search has shown to pass in a fresh checkout of the same files."""
    headline = "The machine: the same code and pins pass in a fresh checkout."
    proof = "It keeps failing in the working tree, so the cause is a file that git ignores."
    fix = "Look for an old build or cache. `git clean -ndX` lists the ignored files."
    case.settle(replace(case.answer(Kind.MACHINE, tests, headline, proof), advice=(fix,)))


def _answer(
    case: Case, tests: Sequence[str], headline: str, proof: str, passing: Environment
) -> Answer:
    if differing := list(_differences(case.run.environment, passing)):
        facts_line = f"What differs: {some(differing, 8)}."
        fix = "Run `harness doctor` where it fails, and compare what differs."
    else:
        facts_line = "Nothing that a run records differs."
        fix = "Look at what no run records: the date, a service, a variable or an ignored file."
    return replace(case.answer(Kind.MACHINE, tests, headline, proof, facts_line), advice=(fix,))


def _differences(failing: Environment, passing: Environment) -> Iterator[str]:
    for one in facts.differences(failing, passing):
        if one.fact.kind in _OF_THE_MACHINE:
            first, second = (gist(value, 80) or "unset" for value in (one.first, one.second))
            yield f"{one.fact.name} is {first} where it fails, and {second} where it passes"
