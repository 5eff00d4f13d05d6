"""The pipelines of GitHub Actions. A pipeline is one run of the generated workflow."""

import contextlib
import io
import zipfile
import zlib
from functools import lru_cache
from urllib.parse import quote

from harness.ci import branches, names
from harness.ci.github.workflows import BUILD, LOCKS_INPUT
from harness.ci.trailers import Scope
from harness.forge.github import payloads
from harness.forge.github.api import PAGE, Api, Missing
from harness.forge.github.repository import TRAITS, GitHubRepository
from harness.forge.interface import Refused, Unavailable
from harness.forge.values import (
    HostedProject,
    Job,
    JobExit,
    Pipeline,
    PipelineId,
    Request,
    Status,
    User,
)

#: A job's upload is not read if its zip is larger.
MAX_ARCHIVE_BYTES = 256 * 2**20


class Actions(GitHubRepository):
    """A repository whose builds run in GitHub Actions. `Forge` documents the methods."""

    traits = TRAITS

    def remove_stale_label(self, request: Request) -> str | None:
        """Remove the label that releases GPU jobs if a push has followed it, and return it then."""
        wanted = self._settings.label.lower()
        if not (label := next((one for one in request.labels if one.lower() == wanted), None)):
            return None
        found = self._request(request.number)
        push = self._last_move_of(found.head) if found else None
        labelled = self._times_of(request.number, ("labeled",), label)
        if not (push and labelled and push.at > max(labelled)):
            return None
        with contextlib.suppress(Missing):
            path = f"{self._root}/issues/{request.number}/labels/{quote(label, safe='')}"
            self._api.call("DELETE", path)
        return label

    def start_pipeline(self, branch: str, scope: Scope) -> None:
        path = f"{self._root}/actions/workflows/{BUILD}/dispatches"
        self._api.call("POST", path, ref=branch, inputs={LOCKS_INPUT: " ".join(scope.locks)})

    def find_pipeline(self, branch: str, commit: str, pusher: User | None) -> Pipeline | None:
        try:
            runs = self._runs(f"actions/workflows/{BUILD}/runs", head_sha=commit)
        except Missing:
            return None  # Its dispatch is refused too, and that says why.
        # A dispatch names a branch and not a commit, and a fork may give its branch any name.
        fitting = [
            run
            for run in runs
            if run.head_sha == commit
            and _has_tested(run, branch)
            and (pusher is None or (run.actor and run.actor.id == pusher.id))
        ]
        return min(fitting, key=lambda run: run.id).translate() if fitting else None

    def _runs(self, path: str, **query: str) -> list[payloads.Run]:
        """Return the newest page of a list of runs."""
        shape = list[payloads.Run]
        return self._api.get(f"{self._root}/{path}", shape, "workflow_runs", per_page=PAGE, **query)

    def pipeline(self, pipeline_id: PipelineId) -> Pipeline | None:
        if isinstance(pipeline_id, str):
            return None  # The build began while commit statuses decided.
        found = self._api.find(f"{self._root}/actions/runs/{pipeline_id}", payloads.Run)
        return found.translate() if found else None

    def jobs(self, pipeline_id: PipelineId) -> list[Job]:
        if isinstance(pipeline_id, str):
            return []
        path = f"{self._root}/actions/runs/{pipeline_id}/jobs"
        listed = self._api.get_all(path, list[payloads.Job], "jobs", filter="all")
        own = [job for job in listed if not job.name.startswith(names.PREFIX)]
        # Only a green run shows that a job's `continue-on-error` allows its failure.
        run = (
            self.pipeline(pipeline_id) if any(job.conclusion == "failure" for job in own) else None
        )
        is_green = bool(run and run.status is Status.PASSED)
        # A generated job that was skipped is no part of this kind of build. One that was cancelled
        # before its shards were made has a name that no rerun would replace.
        return [
            job.translate(may_fail=is_green and job.conclusion == "failure" and job in own)
            for job in listed
            if not job.name.startswith(names.PREFIX)
            or (job.conclusion != "skipped" and "${{" not in job.name)
        ]

    def job(self, job_id: int) -> Job | None:
        found = self._job(job_id)
        return found.translate() if found else None

    def _job(self, job_id: int) -> payloads.Job | None:
        return self._api.find(f"{self._root}/actions/jobs/{job_id}", payloads.Job)

    def rerun_failed(self, pipeline_id: PipelineId) -> None:
        try:
            self._api.call("POST", f"{self._root}/actions/runs/{pipeline_id}/rerun-failed-jobs")
        except Refused:
            # The jobs of a rerun may take a while to show, and a second request is refused.
            if not (run := self.pipeline(pipeline_id)) or run.status.has_ended:
                raise

    def cancel_pipelines(self, branch: str) -> None:
        for run in self._runs("actions/runs", branch=branch):
            if run.status != "completed" and run.event in ("workflow_dispatch", "push"):
                try:
                    self._api.call("POST", f"{self._root}/actions/runs/{run.id}/cancel")
                except Unavailable:
                    if (now := self.pipeline(run.id)) and not now.status.has_ended:
                        raise

    def job_exit(self, job: Job) -> JobExit:
        if (folder := names.folder_of(job.name)) is None:
            return JobExit()
        code = (self.artifact(job.id, f"{folder}/{names.EXIT_FILE}", 16) or b"").strip()
        return JobExit(int(code)) if code.isdigit() else JobExit(outside_script=True)

    def artifact(self, job_id: int, path: str, limit: int) -> bytes | None:
        job = self._job(job_id)
        folder = names.folder_of(job.name) if job else None
        if not (job and folder and (upload := self._upload_of(job, folder))):
            return None
        data = _download(self._api, f"{self._root}/actions/artifacts/{upload.id}/zip")
        with contextlib.suppress(
            KeyError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError
        ):
            with zipfile.ZipFile(io.BytesIO(data)).open(path.removeprefix(f"{folder}/")) as file:
                content = file.read(limit + 1)
            return content if len(content) <= limit else None
        return None

    def _upload_of(self, job: payloads.Job, folder: str) -> payloads.Artifact | None:
        """Return what one attempt at a job has uploaded. Another attempt's upload won't do."""
        path, name = f"{self._root}/actions/runs/{job.run_id}/artifacts", names.archive_name(folder)
        uploads = [
            upload
            for upload in self._api.get_all(path, list[payloads.Artifact], "artifacts", name=name)
            if upload.name == name and not upload.expired
        ]
        if job.started_at and job.conclusion != "success":
            start, end = job.started_at, job.completed_at
            uploads = [
                one
                for one in uploads
                if one.created_at and start <= one.created_at <= (end or one.created_at)
            ]
        # The ids of uploads do not rise with time.
        return max(uploads, key=lambda one: (str(one.created_at), one.id), default=None)

    def pipelines_url(self, project: HostedProject, branch: str) -> str:
        return f"{project.url}/actions?query={quote(f'branch:{branch}', safe='')}"

    def artifact_page_url(self, job: Job, path: str) -> str:
        """Return the page of the job's run, which has its summary and lists its uploads."""
        return job.url.partition("/job/")[0]

    def artifact_download_url(self, job: Job, path: str) -> str:
        return f"{self.artifact_page_url(job, path)}#artifacts"


def _has_tested(run: payloads.Run, branch: str) -> bool:
    """Say whether a run of a commit is its pipeline on a branch.

    A landing with the default token starts no run, so the build that it came from stands in.
    """
    is_dispatch = run.event == "workflow_dispatch"
    if branch.startswith((branches.TRY, branches.STAGING, branches.BISECT)):
        return is_dispatch and run.head_branch == branch
    if is_dispatch:
        return (run.head_branch or "").startswith(branches.STAGING)
    return run.event in ("push", "schedule") and run.head_branch == branch


@lru_cache(maxsize=1)
def _download(api: Api, path: str) -> bytes:
    """Return a zip, or no bytes if it is gone or too large. Several files are read from each."""
    data = bytearray()
    with contextlib.suppress(Missing):
        for chunk in api.download(path):
            data += chunk
            if len(data) > MAX_ARCHIVE_BYTES:
                return b""
    return bytes(data)
