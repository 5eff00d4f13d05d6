"""The `Forge` for GitLab: which endpoint answers which question."""

import contextlib
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from harness.base.errors import InputError
from harness.ci import branches, names
from harness.ci.matrix import Matrix
from harness.ci.trailers import Scope
from harness.config import Config
from harness.config.ci import CiSettings, Role
from harness.forge.gitlab import payloads, safety
from harness.forge.gitlab.api import PAGE, Api, Missing, find_server
from harness.forge.gitlab.setup_check import SetupCheck
from harness.forge.interface import Forge, Refused, Repository
from harness.forge.server import Server
from harness.forge.values import (
    Comment,
    Finding,
    HostedProject,
    Issue,
    Job,
    JobExit,
    Pipeline,
    PipelineId,
    Push,
    Remote,
    Request,
    Traits,
    User,
)

MAX_LOG_BYTES = 128 * 2**20
MAX_EXIT_FILE_BYTES = 16


def connect(url: str | None, project: str | None) -> Forge:
    """Return the forge that the flags or the environment name. No call is made yet."""
    server = find_server(url, project)
    return GitLabForge(server, Api(server))


class GitLabForge:
    """One project on a GitLab server. `Forge` documents the methods."""

    traits = Traits(
        name="GitLab",
        request_sign="!",
        looks_like_edit="an emoji or a reply",
        # GitLab moves a request's `updated_at` at most once a minute.
        settles_in=180.0,
        skip_words="ci[ _-]skip|skip[ _-]ci",
    )

    def __init__(self, server: Server, api: Api) -> None:
        self._server = server
        self._api = api
        self._root = f"/projects/{quote(server.project, safe='')}"
        #: GitLab 19.2 has renamed the list of trigger jobs. The name that last worked comes first.
        self._trigger_lists = ["trigger_jobs", "bridges"]

    def settings(self, config: Config) -> CiSettings:
        return config.gitlab

    def configured(self, settings: CiSettings) -> Forge:
        return self

    def now(self) -> float:
        return self._api.now()

    # The project and its people

    def project(self) -> HostedProject:
        return self._project().translate()

    def _project(self) -> payloads.Project:
        return self._api.get(self._root, payloads.Project)

    def verify_project(self, repo: Repository, target: str | None) -> HostedProject:
        project = self._project()
        safety.check_job_tokens(project)
        try:
            path = f"{self._root}/protected_branches"
            rules = self._api.get_all(path, list[payloads.ProtectedBranch])
            if not safety.protects_state(rules):
                self._protect_state(repo)
        except Refused as error:
            raise InputError(error.message, "give the token's user the Maintainer role") from None
        safety.check_state_rules(rules, self.me())
        if safety.runs_in_ci_of(project):
            safety.check_build_rules(rules)
            safety.check_variables(project, self.me(), self.role_of)
        return project.translate()

    def _protect_state(self, repo: Repository) -> None:
        """Protect the branch of the bot's state before it exists, so only Maintainers write it."""
        safety.check_state_is_absent(repo)
        self._api.call(
            "post",
            f"{self._root}/protected_branches",
            name=branches.STATE,
            push_access_level=payloads.LEVELS[Role.MAINTAINER],
            merge_access_level=0,
        )
        if branches.STATE in repo.heads():  # Someone pushed just before the rule took effect.
            self.delete_branch(branches.STATE)

    def check_setup(self, repo: Repository, target: str, matrix: Matrix) -> list[Finding]:
        check = SetupCheck(self, self._api, self._project(), repo, target, matrix)
        return check.findings()

    def verify_token_is_safe(self) -> None:
        if safety.runs_in_ci_of(project := self._project()):
            safety.check_variables(project, self.me(), self.role_of)

    def remote(self, project: HostedProject) -> Remote:
        return Remote(
            server=self._server.url,
            # The API's own address for git is not used: the token goes only to the named server.
            url=f"{self._server.url}/{project.path}.git",
            project=project,
            user=self.me(),
            login="oauth2",
            token=self._server.token,
            refusal_words=("not allowed",),
            outage_words=("Internal API",),
        )

    def delete_branch(self, branch: str) -> None:
        with contextlib.suppress(Missing):
            self._api.call("delete", f"{self._root}/repository/branches/{quote(branch, safe='')}")

    def me(self) -> User:
        return self._me

    @cached_property
    def _me(self) -> User:
        return self._api.get("/user", payloads.User).translate()

    def user(self, name: str) -> User | None:
        found = self._api.get("/users", list[payloads.User], username=name)
        return found[0].translate() if found else None

    def role_of(self, user: User) -> Role | None:
        member = self._api.find(f"{self._root}/members/all/{user.id}", payloads.Member)
        return member.translate() if member else None

    # Requests

    def open_requests(self) -> list[Request]:
        return [request.translate() for request in self._open_requests()]

    def _open_requests(self, **filters: str) -> list[payloads.MergeRequest]:
        path = f"{self._root}/merge_requests"
        query = {"state": "opened", "order_by": "created_at", "sort": "asc", **filters}
        return self._api.get_all(path, list[payloads.MergeRequest], **query)

    def request(self, number: int) -> Request | None:
        found = self._api.find(f"{self._root}/merge_requests/{number}", payloads.MergeRequest)
        return found.translate() if found else None

    def request_from(self, project: HostedProject, branch: str) -> Request | None:
        for request in self._open_requests(source_branch=branch):
            if request.source_project_id == project.id:
                return request.translate()
        return None

    def create_request(self, branch: str, target: str | None, title: str, body: str) -> Request:
        response = self._api.call(
            "post",
            f"{self._root}/merge_requests",
            source_branch=branch,
            target_branch=target,
            title=title,
            description=body,
        )
        return self._api.decode(response, payloads.MergeRequest).translate()

    def update_request(self, number: int, title: str, body: str) -> None:
        path = f"{self._root}/merge_requests/{number}"
        response = self._api.call("put", path, title=title, description=body)
        self._api.decode(response, payloads.MergeRequest)  # A proxy's sign-in page is no success.

    def request_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def last_push(self, number: int) -> Push | None:
        path = f"{self._root}/merge_requests/{number}/versions"
        versions = self._api.get(path, list[payloads.Version])
        return max(versions, key=lambda version: version.id).translate() if versions else None

    def comments(self, number: int, after: int, since: float) -> list[Comment]:
        found: dict[int, payloads.Note] = {}
        path = f"{self._root}/merge_requests/{number}/notes"
        # The newest come first, so that a long discussion is not read to its beginning.
        for page in self._api.pages(path, list[payloads.Note], order_by="created_at", sort="desc"):
            new = [note for note in page if note.id > after and note.created_at.timestamp() > since]
            found.update((note.id, note) for note in new)
            if len(new) < len(page):
                break
        return [found[note_id].translate() for note_id in sorted(found)]

    def post_comment(self, number: int, body: str) -> None:
        self._api.call("post", f"{self._root}/merge_requests/{number}/notes", body=body)

    def remove_stale_label(self, request: Request) -> str | None:
        return None  # No label starts a job on GitLab.

    # Issues

    def own_issues(self) -> list[Issue]:
        query = {"state": "opened", "order_by": "created_at", "sort": "asc"}
        path = f"{self._root}/issues"
        found = self._api.get_all(path, list[payloads.Issue], author_id=self.me().id, **query)
        return [issue.translate() for issue in found]

    def create_issue(self, title: str, body: str) -> Issue:
        response = self._api.call("post", f"{self._root}/issues", title=title, description=body)
        return self._api.decode(response, payloads.Issue).translate()

    def update_issue(self, number: int, title: str, body: str) -> None:
        self._change_issue(number, {"title": title, "description": body})

    def comment_on_issue(self, number: int, body: str) -> None:
        self._api.call("post", f"{self._root}/issues/{number}/notes", body=body)

    def close_issue(self, number: int) -> None:
        self._change_issue(number, {"state_event": "close"})

    def _change_issue(self, number: int, fields: dict[str, Any]) -> None:
        response = self._api.call("put", f"{self._root}/issues/{number}", **fields)
        self._api.decode(response, payloads.Issue)  # A proxy's sign-in page is no success.

    # Pipelines

    def start_pipeline(self, branch: str, scope: Scope) -> None:
        """Do nothing, since the push has started it."""

    def find_pipeline(self, branch: str, commit: str, pusher: User | None) -> Pipeline | None:
        for listed in self._latest_pipelines(branch):
            if (listed.sha, listed.ref, listed.source) == (commit, branch, "push"):
                found = self._pipeline(listed.id)
                if found and (pusher is None or (found.user and found.user.id == pusher.id)):
                    return self._translate(found)
        return None

    def _latest_pipelines(self, branch: str) -> list[payloads.Pipeline]:
        path = f"{self._root}/pipelines"
        return self._api.get(path, list[payloads.Pipeline], ref=branch, per_page=PAGE)

    def pipeline(self, pipeline_id: PipelineId) -> Pipeline | None:
        found = self._pipeline(pipeline_id)
        return self._translate(found) if found else None

    def _pipeline(self, pipeline_id: PipelineId) -> payloads.Pipeline | None:
        return self._api.find(f"{self._root}/pipelines/{pipeline_id}", payloads.Pipeline)

    def _translate(self, pipeline: payloads.Pipeline) -> Pipeline:
        """Return our value for a pipeline, without an error of the CI file that is the token's.

        That is an included project which the token's user can't read for the default branch either.
        """
        translated, error = pipeline.translate(), pipeline.yaml_errors
        if error and payloads.is_denied_include(error):
            with contextlib.suppress(Refused):
                if error in self._api.get(f"{self._root}/ci/lint", payloads.Lint).errors:
                    return replace(translated, config_error=None)
        return translated

    def jobs(self, pipeline_id: PipelineId) -> list[Job]:
        path = f"{self._root}/pipelines/{pipeline_id}"
        jobs = self._api.get_all(f"{path}/jobs", list[payloads.Job], include_retried="true")
        return [
            *(job.translate() for job in jobs),
            *(bridge.translate(is_bridge=True) for bridge in self._trigger_jobs(path)),
        ]

    def _trigger_jobs(self, pipeline_path: str) -> list[payloads.Job]:
        first, second = self._trigger_lists
        with contextlib.suppress(Missing):
            return self._api.get_all(f"{pipeline_path}/{first}", list[payloads.Job])
        found = self._api.get_all(f"{pipeline_path}/{second}", list[payloads.Job])
        self._trigger_lists.reverse()
        return found

    def rerun_failed(self, pipeline_id: PipelineId) -> None:
        self._api.call("post", f"{self._root}/pipelines/{pipeline_id}/retry")

    def cancel_pipelines(self, branch: str) -> None:
        for pipeline in self._latest_pipelines(branch):
            if not pipeline.translate().status.has_ended:
                self._api.call("post", f"{self._root}/pipelines/{pipeline.id}/cancel")

    def job(self, job_id: int) -> Job | None:
        found = self._api.find(f"{self._root}/jobs/{job_id}", payloads.Job)
        return found.translate() if found else None

    def job_exit(self, job: Job) -> JobExit:
        if folder := names.folder_of(job.name):
            data = self.artifact(job.id, f"{folder}/{names.EXIT_FILE}", MAX_EXIT_FILE_BYTES)
            if data and (ended := payloads.read_exit_file(data)):
                return ended
        path = f"{self._root}/jobs/{job.id}/trace"
        try:
            return payloads.read_log(self._api.download(path, MAX_LOG_BYTES))
        except Missing:
            return JobExit()

    def artifact(self, job_id: int, path: str, limit: int) -> bytes | None:
        address = f"{self._root}/jobs/{job_id}/artifacts/{quote(path)}"
        try:
            data = b"".join(self._api.download(address, limit))
        except Missing:
            return None
        return data if len(data) <= limit else None

    # Addresses for people

    def pipelines_url(self, project: HostedProject, branch: str) -> str:
        return f"{project.url}/-/pipelines?ref={branch}"

    def artifact_page_url(self, job: Job, path: str) -> str:
        return f"{job.url}/artifacts/file/{path}"

    def artifact_download_url(self, job: Job, path: str) -> str:
        return f"{job.url}/artifacts/raw/{path}"
