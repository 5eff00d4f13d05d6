"""Sends a merge to CI, and follows its pipeline."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import Exit, HarnessError, MachineError
from harness.base.git import try_git
from harness.base.text import gist
from harness.bench.result import Bench
from harness.ci import branches, names, trailers
from harness.ci.matrix import Matrix, Selection
from harness.ci.trailers import Scope
from harness.forge import artifacts, pipelines
from harness.forge.interface import Forge, Unavailable
from harness.forge.pipelines import Ending, Judgement
from harness.model import Sanitizer
from harness.runs.merge import Merged
from harness.trybuild.merge import Revision, open_scratch

#: The pause between two looks at the pipeline doubles up to this many seconds.
MAX_PAUSE = 15.0


@dataclass(frozen=True)
class Answer:
    """What a try in CI found."""

    judgement: Judgement
    #: The red reports that the pipeline left.
    reports: tuple[Merged, ...]
    #: For each lock, the tests that passed in the target's pipeline and no longer run.
    lost: Mapping[str, Mapping[str, str]]
    #: For each suite that ran without it, its own sanitizer.
    unsanitized: Mapping[str, Sanitizer]

    @property
    def exit_code(self) -> Exit:
        """The command's exit code. A pipeline that gave no answer never blames the code."""
        codes = {Ending.PASSED: Exit.OK, Ending.FAILED: Exit.CODE}
        no_answer = Exit.HARNESS if self.judgement.harness_failed else Exit.MACHINE
        return codes.get(self.judgement.ending, no_answer)


def try_in_ci(
    forge: Forge,
    root: Path,
    remote: str,
    branch: Revision,
    target: Revision,
    selection: Selection,
    say: Callable[[str], None],
) -> Answer:
    """Merge a branch into its target, push the merge to git's `remote`, and wait for its pipeline.

    As for the bot, the target's settings decide which jobs must pass.
    """
    _check(forge, selection)
    with open_scratch(root) as scratch:
        base = scratch.project("target", target)
        matrix = Matrix(base, forge.settings(base.config))
        scope = matrix.scope_for(selection, _changed_files(root, branch, target))
        commit = scratch.merge(branch, target, trailers.write(scope))
    forge, required = forge.configured(matrix.settings), matrix.required_jobs(scope.locks)
    with _pushed(forge, root, remote, commit, branches.TRY, scope, say) as pushed:
        judgement = _follow(forge, pushed, commit, required, matrix.settings.timeout, say)
    judgement = artifacts.require_sanitizer(forge, judgement, scope.sanitize)
    reports = tuple(artifacts.red_reports(forge, judgement).values())
    name = target.name.removeprefix(f"{remote}/")
    lost = artifacts.lost_tests(forge, judgement, name, target.commit)
    return Answer(judgement, reports, lost, matrix.missed_sanitizers(scope))


def bench_in_ci(
    forge: Forge,
    root: Path,
    remote: str,
    branch: Revision,
    target: Revision,
    selection: Selection,
    say: Callable[[str], None],
) -> Bench:
    """Have one job compare a merge's benchmarks with the target's, as `bors bench` does."""
    _check(forge, selection)
    with open_scratch(root) as scratch:
        base = scratch.project("target", target)
        matrix = Matrix(base, forge.settings(base.config))
        lock_id, scope = matrix.bench_scope(selection)
        commit = scratch.merge(branch, target, [*trailers.write(scope), trailers.BENCH])
    forge, required = forge.configured(matrix.settings), (names.bisect_job(lock_id),)
    with _pushed(forge, root, remote, commit, branches.BISECT, scope, say) as pushed:
        judgement = _follow(forge, pushed, commit, required, matrix.settings.timeout, say)
    if not (read := artifacts.read_bench(forge, judgement)):
        where = next((job.url for job in judgement.jobs), "the pipeline")
        message = f"the job left no comparison: {judgement.reason or 'its log may say why'}"
        raise MachineError(message, f"look at {where}")
    return replace(read[1], against=str(target), candidate="the merge")


def _check(forge: Forge, selection: Selection) -> None:
    """Raise for a wrong token, project or filter, before anything is pushed."""
    forge.project()
    if selection.filter:
        trailers.check_filter(selection.filter)


def _changed_files(root: Path, branch: Revision, target: Revision) -> list[str] | None:
    """Return the files that a branch changes, or None if git can't tell."""
    flags = ("--name-only", "--no-renames", "--no-relative", "-z")
    done = try_git(root, "diff", *flags, f"{target.commit}...{branch.commit}")
    return None if done.code else done.stdout.split("\0")[:-1]


@contextlib.contextmanager
def _pushed(
    forge: Forge,
    root: Path,
    remote: str,
    commit: str,
    prefix: str,
    scope: Scope,
    say: Callable[[str], None],
) -> Iterator[str]:
    """Push a commit to a new branch, start its pipeline, and yield the branch.

    Afterwards, cancel and delete what is left.
    """
    branch = f"{prefix}local-{commit[:10]}-{os.urandom(2).hex()}"
    done = try_git(
        root, "push", "-q", "--no-follow-tags", "--", remote, f"{commit}:refs/heads/{branch}"
    )
    if done.code:
        raise MachineError(
            f"the push to {remote} failed: {gist(done.stderr, 400)}",
            f"check that `git push {remote}` works without a prompt",
        )
    try:
        say(f"Pushed the merge {commit[:10]} to {branch}")
        forge.start_pipeline(branch, scope)
        yield branch
    finally:
        with contextlib.suppress(HarnessError):
            pipelines.discard(forge, branch)


def _follow(
    forge: Forge,
    branch: str,
    commit: str,
    required: tuple[str, ...],
    timeout: float,
    say: Callable[[str], None],
) -> Judgement:
    """Wait until a branch's pipeline has ended or is overdue, and `say` each change of status."""
    began, pause, status = forge.now(), 0.25, ""
    judgement = Judgement(Ending.RUNNING)
    while True:
        try:
            if pipeline := forge.find_pipeline(branch, commit, None):
                if pipeline.status_label != status:
                    status = pipeline.status_label
                    say(f"{pipeline.url}: {status}")
                judgement = pipelines.fetch_and_judge(forge, pipeline, required)
        except Unavailable as error:
            say(f"warning: {error.message}")
        if judgement.ending is not Ending.RUNNING:
            return judgement
        if reason := pipelines.why_overdue(branch, forge.now() - began, bool(status), timeout):
            return Judgement(Ending.UNCLEAR, reason, judgement.pipeline)
        pause = min(2 * pause, MAX_PAUSE)
        time.sleep(pause)
