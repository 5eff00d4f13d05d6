"""What the commands under `harness ci` do inside a running job.

Each function takes the `branch` of the job's pipeline, which says what kind of build this is.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.base.git import git
from harness.ci import branches, names, trailers
from harness.ci.matrix import Matrix
from harness.ci.trailers import Scope
from harness.config import Project
from harness.model import LockId, Problem, Run, Sanitizer
from harness.runs import store
from harness.runs.merge import Merged, merge_runs


def run_args(project: Project, branch: str, args: Sequence[str]) -> list[str]:
    """Return the arguments for `harness run`: those given, and a try's sanitizer and filter."""
    scope, args = _scope(project.root, branch), list(args)
    suites = project.config.suites
    suite = next((suites[word] for word in args if word in suites), None)
    if scope.sanitize and suite and suite.needs_gpu:
        end = args.index("--") if "--" in args else len(args)
        args[end:end] = ["--sanitize", scope.sanitize.value]  # The last one counts.
    if not (expression := scope.filter):
        return args
    separator = [] if "--" in args else ["--"]
    # The filter is one word, so that pytest can't take it for an option or a file of options.
    return [*args, *separator, f"-k={expression}"]


def bisect_args(matrix: Matrix, branch: str, suite: str, flags: Sequence[str]) -> list[str]:
    """Return the arguments for `harness bisect`, from the target to the checked-out merge."""
    root = matrix.project.root
    good, bad = git(root, "rev-parse", "HEAD^1", "HEAD").split()
    out = str(root / names.BISECT_FOLDER)
    args = ["--good", good, "--bad", bad, "--out", out, *flags]
    if (mode := matrix.sanitizer_of(suite)) is not matrix.project.suite(suite).sanitize:
        args += ["--sanitize", mode.value]
    return run_args(matrix.project, branch, ["--suite", suite, *args])


def bench_args(project: Project, branch: str, suite: str, flags: Sequence[str]) -> list[str]:
    """Return the arguments for `harness bench`, of the checked-out merge against the target."""
    target = git(project.root, "rev-parse", "--short=12", "HEAD^1")
    out = str(project.root / names.BISECT_FOLDER)
    return run_args(project, branch, [suite, "--against", target, "--out", out, *flags])


def asks_for(task: str, root: Path, branch: str) -> bool:
    """Say whether a bisect job was started for another task: `trailers.WHY` or `trailers.BENCH`."""
    return branch.startswith(branches.BISECT) and trailers.asks_for(task, _message(root))


def merge_reports(matrix: Matrix, branch: str, out: Path, only: str | None = None) -> Merged:
    """Merge the reports of the pipeline's jobs. The result is red if an expected one is missing.

    `only` says that the pipeline has just the `nightly`, the `watched` or the `gpu` suites.
    """
    folder = matrix.project.root / names.REPORTS_FOLDER
    runs = store.load_runs(None, [str(folder)], out=out) if any(folder.rglob(store.REPORT)) else []
    if (mode := _scope(matrix.project.root, branch).sanitize) is not None:
        runs = [_require_sanitizer(run, mode) for run in runs]
    if only == "gpu":
        return merge_runs(runs, [lock_id for lock_id in matrix.usual_lock_ids() if lock_id.cuda])
    if only:
        is_expected = matrix.is_nightly if only == "nightly" else matrix.is_watched
        return merge_runs(runs, list(filter(is_expected, matrix.lock_ids())))
    return merge_runs(runs, _expected_locks(matrix, branch))


def _require_sanitizer(run: Run, mode: Sanitizer) -> Run:
    """Add a problem to a GPU suite's run that lacks the sanitizer that the try has asked for."""
    if run.environment.cuda is None or run.environment.sanitize.includes(mode):
        return run
    message = f"the try asks for the sanitizer {mode}, and the job ran without it"
    fix = "have the job call `harness ci run`, from the same harness as this job"
    return replace(run, problems=(*run.problems, Problem(message, Exit.INPUT, fix)))


def _expected_locks(matrix: Matrix, branch: str) -> list[LockId]:
    """Return the locks that must have reported by the end of this pipeline."""
    required = matrix.required_jobs(_scope(matrix.project.root, branch).locks)
    has_gpu = branch.startswith((branches.TRY, branches.STAGING))
    return [
        lock_id
        for lock_id in matrix.lock_ids()
        if names.suite_job(lock_id) in required and (has_gpu or lock_id.cuda is None)
    ]


def _scope(root: Path, branch: str) -> Scope:
    """Return what the checked-out commit asks for, if this is a try or a bisect.

    Anyone can write a trailer, so none may narrow a build that could let a request land.
    """
    if not branch.startswith((branches.TRY, branches.BISECT)):
        return Scope()
    return trailers.read(_message(root))


def _message(root: Path) -> str:
    return git(root, "show", "-s", "--no-show-signature", "--format=%B")
