"""`harness try --bench`: compares a merge's benchmarks with the target's, on this machine."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.bench.compare import bench
from harness.bench.result import Bench
from harness.bench.suites import with_benchmarks
from harness.bisect import advice
from harness.bisect.ends import read_ends
from harness.bisect.request import BisectRequest
from harness.config import Project, Suite
from harness.config.suite import BenchSettings
from harness.envs.env import Say
from harness.runner import RunRequest, choose_env
from harness.trybuild.local import Options, choose_suites
from harness.trybuild.merge import Revision, open_scratch


def bench_here(
    here: Project,
    branch: Revision,
    target: Revision,
    options: Options,
    settings_of: Callable[[Suite], BenchSettings],
    report: Callable[[Bench, list[str]], int],
    say: Say,
) -> int:
    """Compare each suite that has benchmarks, and return the highest code that `report` gives.

    `report` gets each result, and the command that would find the culprit of a slowdown in it.
    """
    with open_scratch(here.root) as scratch:
        merge = Revision("the merge", scratch.merge(branch, target, []))
        merged = scratch.project("merge", merge)
        stable = [name for name, suite in merged.config.suites.items() if not suite.is_nightly]
        usual = with_benchmarks(merged, stable or merged.config.suites)
        requests, left_out = choose_suites(merged, options, usual)
        codes = []
        for run in requests:
            request = _request(run, target, settings_of(run.suite_config), say)
            commits = target.commit[:12], merge.commit[:12]
            command = advice.slower_command(choose_env(run).lock_id, request, *commits)
            codes.append(report(bench(request, say), command))
    for suite, why in left_out.items():
        say(f"Not compared: {suite} ({why}). `harness try --bench --push` does that in CI.")
    return max(codes)


def _request(run: RunRequest, target: Revision, settings: BenchSettings, say: Say) -> BisectRequest:
    lock_id = choose_env(run).lock_id
    old, new = read_ends(run.project, lock_id, target.commit, None, None, say, run.use_installed)
    return BisectRequest(
        run=run,
        good=replace(old, label=str(target)),
        bad=replace(new, label="the merge"),
        folder=Path(),
        slower=settings,
    )
