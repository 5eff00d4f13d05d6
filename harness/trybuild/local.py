"""Runs a merge's suites on this machine, and has each run compared with the target."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.base.errors import Exit, InputError, MachineError
from harness.base.git import is_ancestor
from harness.ci.forges import main_matrix
from harness.config import Project
from harness.locks import Uninstallable
from harness.machine.platforms import is_this_machine
from harness.model import Run, Sanitizer
from harness.reports import save
from harness.runner import Progress, RunRequest, choose_env, raise_if_interrupted, run_suite
from harness.runs import report_json, store
from harness.trials.checkout import CHECKOUT_VARIABLES
from harness.trybuild.merge import Revision, Scratch, open_scratch
from harness.trybuild.target import Blame, Comparison


@dataclass(frozen=True, kw_only=True)
class Options:
    """Which suites to run, and how. Apart from `suites`, the fields are those of `RunRequest`."""

    #: With none, it is those that CI runs, less any that are not for this machine.
    suites: tuple[str, ...] = ()
    python: str | None = None
    #: These two apply to the GPU suites alone.
    cuda: int | None = None
    sanitize: Sanitizer | None = None
    workers: int | Literal["auto"] | None = None
    use_installed: bool = False
    pytest_args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    """What a try on this machine found."""

    #: The blame for each suite that ran.
    blames: Mapping[str, Blame]
    #: The reason for each suite that could not run here.
    left_out: Mapping[str, str]
    #: The suites of the target that the merge no longer runs.
    removed: tuple[str, ...]
    exit_code: int
    #: For each suite that ran without it, the sanitizer that it has in the merge or on the target.
    unsanitized: Mapping[str, Sanitizer]


def clear(out: Path) -> None:
    """Delete the reports that an earlier try left in `out/SUITE`, whichever suites it ran."""
    for path in out.glob(f"*/{store.REPORT}"):
        try:
            report = report_json.read_report(path)
        except InputError:
            continue  # It is no report of the harness's.
        if not report.is_merged and report.runs[0].environment.suite == path.parent.name:
            save.clear(path.parent)


def try_here(
    here: Project,
    branch: Revision,
    target: Revision,
    options: Options,
    open_progress: Callable[[], AbstractContextManager[Progress]],
    report: Callable[[str, Run], int],
) -> Answer:
    """Merge a branch into its target, run the suites, and tell what the branch broke.

    `report` gets each suite's name and run as soon as it ends, and returns the run's exit code.
    """
    with open_scratch(here.root) as scratch:
        merge = Revision("the merge", scratch.merge(branch, target, []))
        merged = scratch.project("merge", merge)
        requests, left_out = choose_suites(merged, options, _suites_in_ci(merged))
        _check_can_sanitize(options, requests, left_out)
        is_same_code = is_ancestor(here.root, branch.commit, target.commit)
        comparison = Comparison(here, scratch, target, merge, merged, is_same_code)
        blames: dict[str, Blame] = {}
        codes: list[int] = []
        for request in requests:
            try:
                with open_progress() as progress:
                    run = run_suite(request, progress)
            except Uninstallable as error:
                with open_progress() as progress:
                    blames[request.suite] = comparison.blame_build(error, request, progress)
                codes.append(Exit.CODE)
                continue
            codes.append(report(request.suite, run))
            raise_if_interrupted(run)
            with open_progress() as progress:
                blames[request.suite] = comparison.blame(run, request, progress)
        removed = () if options.suites else _removed_suites(scratch, target, merged)
        unsanitized = _missed_sanitizers(scratch, target, requests)
    return Answer(blames, left_out, removed, max(codes), unsanitized)


def _missed_sanitizers(
    scratch: Scratch, target: Revision, requests: Sequence[RunRequest]
) -> dict[str, Sanitizer]:
    """Return each suite's own sanitizer, or else the target's, where a request lacks it."""
    on_gpu = [request for request in requests if request.suite_config.needs_gpu]
    there = {}
    with suppress(InputError, MachineError):  # Each suite's blame says that it can't be compared.
        there = scratch.project("target", target).config.suites if on_gpu else {}
    return {
        request.suite: suite.sanitize
        for request in on_gpu
        for suite in (there.get(request.suite), request.suite_config)
        if suite and not request.sanitizer.includes(suite.sanitize)
    }


def _removed_suites(scratch: Scratch, target: Revision, merged: Project) -> tuple[str, ...]:
    """Return the suites that CI runs on the target, and would no longer run after the merge."""
    with suppress(InputError, MachineError):  # Each suite's blame says that it can't be compared.
        before, after = _suites_in_ci(scratch.project("target", target)), _suites_in_ci(merged)
        return tuple(suite for suite in dict.fromkeys(before) if suite not in after)
    return ()


def choose_suites(
    merged: Project, options: Options, usual: Sequence[str]
) -> tuple[list[RunRequest], dict[str, str]]:
    """Return a request for each suite to run, and the reason for each that is left out.

    The `usual` suites are taken unless the options name some.
    """
    suites = dict.fromkeys(options.suites or usual)
    requests = [_request_for(merged, suite, options) for suite in suites]
    if options.suites:
        # A suite that the user named is never left out: if it can't run here, that is an error.
        return requests, {}
    left_out = {request.suite: why for request in requests if (why := _why_not_here(request))}
    if len(left_out) == len(requests):
        raise MachineError(f"no suite can run here: {left_out[requests[0].suite]}", "use --push")
    return [request for request in requests if request.suite not in left_out], left_out


def _check_can_sanitize(
    options: Options, requests: Sequence[RunRequest], left_out: Mapping[str, str]
) -> None:
    """Refuse a sanitizer that no suite would run under."""
    if options.sanitize and options.sanitize.tools and not any(r.sanitize for r in requests):
        message = f"--sanitize {options.sanitize} is for GPU suites, and none would run"
        if left_out:
            raise MachineError(f"{message} here: {next(iter(left_out.values()))}", "use --push")
        raise InputError(message, "name a GPU suite with --suite, or leave it out")


def _suites_in_ci(project: Project) -> list[str]:
    """Return the suites that CI runs, or all that are not nightly if it runs none."""
    lock_ids = main_matrix(project).usual_lock_ids()
    stable = [name for name, suite in project.config.suites.items() if not suite.is_nightly]
    return [lock_id.suite for lock_id in lock_ids] or stable or list(project.config.suites)


def _request_for(merged: Project, suite: str, options: Options) -> RunRequest:
    if options.use_installed and merged.suite(suite).pixi:
        raise InputError(
            f"--use-installed would test the installed project in the pixi suite '{suite}', "
            "and not the merge",
            "leave it out, or name another suite with --suite",
        )
    return RunRequest(
        project=merged,
        suite=suite,
        python=options.python,
        cuda=options.cuda if merged.suite(suite).needs_gpu else None,
        sanitize=options.sanitize if merged.suite(suite).needs_gpu else None,
        workers=options.workers,
        use_installed=options.use_installed,
        pytest_args=options.pytest_args,
        variables=CHECKOUT_VARIABLES,
    )


def _why_not_here(request: RunRequest) -> str:
    """Say why a suite is not for this machine or the chosen Python, or return "" if it is."""
    suite, project = request.suite_config, request.project
    if request.python in {*project.pythons()} - {*project.pythons(request.suite)}:
        return f"it does not run on Python {request.python}"
    try:
        if suite.needs_gpu or not (suite.pixi or any(map(is_this_machine, suite.platforms))):
            choose_env(request)
    except MachineError as error:
        return error.message
    return ""
