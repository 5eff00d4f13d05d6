"""The pipelines of any other CI, as the statuses that it sets on a commit.

The commit is the pipeline's id, and each status that the settings name is one of its jobs. Such a
CI starts by itself when a branch is pushed. The bot can't cancel or rerun it, or read its reports.
"""

from dataclasses import replace
from urllib.parse import quote

from msgspec import Struct

from harness.ci.trailers import Scope
from harness.forge.github import payloads
from harness.forge.github.repository import TRAITS, GitHubRepository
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

#: The first of these that any status has is the pipeline's.
_NO_PASS = (Status.RUNNING, Status.FAILED, Status.CANCELLED, Status.SKIPPED)


class _Tip(Struct, frozen=True):
    """The commit of a branch. Gitea gives its `sha` as `id`."""

    sha: str = ""
    id: str = ""


class _Branch(Struct, frozen=True):
    commit: _Tip


class Statuses(GitHubRepository):
    """A repository whose builds are decided by commit statuses. `Forge` documents the methods."""

    # A status does not show which jobs ran, so a change to a mirror's CI files needs leave too.
    traits = replace(
        TRAITS,
        push_starts_pipeline=True,
        workflow_paths=(*TRAITS.workflow_paths, ".gitlab", ".gitlab-ci.yml"),
    )

    def remove_stale_label(self, request: Request) -> str | None:
        return None  # No generated workflow listens to a label.

    def start_pipeline(self, branch: str, scope: Scope) -> None:
        """Do nothing, since the other CI reacts to the push."""

    def find_pipeline(self, branch: str, commit: str, pusher: User | None) -> Pipeline | None:
        """Return a pipeline as soon as the branch is there, since a mirror may take its time."""
        found = self._api.find(f"{self._root}/branches/{quote(branch)}", _Branch)
        is_pushed = found and commit in (found.commit.sha, found.commit.id)
        return self.pipeline(commit) if is_pushed else None

    def pipeline(self, pipeline_id: PipelineId) -> Pipeline | None:
        if isinstance(pipeline_id, int):
            return None  # The build began while Actions decided.
        jobs = self.jobs(pipeline_id)
        seen = {job.status for job in jobs}
        status = next(
            (one for one in _NO_PASS if one in seen),
            Status.PASSED if len(jobs) == len(set(self._settings.statuses)) else Status.RUNNING,
        )
        page = f"{self._api.site}/{self._server.project}/commit/{pipeline_id}"
        url = next((job.url for job in jobs if job.status is status and job.url), page)
        return Pipeline(id=pipeline_id, status=status, status_label=status.name.lower(), url=url)

    def jobs(self, pipeline_id: PipelineId) -> list[Job]:
        """Return the latest of each named status. GitHub ignores the case of names and accounts."""
        if isinstance(pipeline_id, int):
            return []
        path = f"{self._root}/commits/{pipeline_id}/statuses"
        named = {name.lower(): name for name in self._settings.statuses}
        authors = {name.lower() for name in self._settings.status_authors}
        latest = {}
        for one in sorted(self._api.get_all(path, list[payloads.CommitStatus]), key=lambda s: s.id):
            is_trusted = not authors or (one.creator and one.creator.login.lower() in authors)
            if is_trusted and (name := named.get(one.context.lower())):
                latest[name] = replace(one.translate(), name=name)
        return list(latest.values())

    def job(self, job_id: int) -> Job | None:
        return None

    def rerun_failed(self, pipeline_id: PipelineId) -> None:
        raise AssertionError("a trigger job is never run again")

    def cancel_pipelines(self, branch: str) -> None:
        """Do nothing, since only the other CI can."""

    def job_exit(self, job: Job) -> JobExit:
        return JobExit()

    def artifact(self, job_id: int, path: str, limit: int) -> bytes | None:
        return None

    def pipelines_url(self, project: HostedProject, branch: str) -> str:
        return f"{project.url}/commits/{branch}"

    def artifact_page_url(self, job: Job, path: str) -> str:
        return job.url

    def artifact_download_url(self, job: Job, path: str) -> str:
        return job.url
