"""A project on the double, with the real bot at work on it."""

import contextlib
from functools import cache

from harness.ci.gitlab import CI_FILE, INCLUDE, JOBS_FILE, render_jobs
from harness.forge.gitlab import GitLabForge
from harness.forge.gitlab.api import Api
from harness.forge.server import Server
from tests.support.forge.scene import PYTHONS, SUITES, Steps, config_text, parse_project
from tests.support.gitlab.direct import DirectApi
from tests.support.gitlab.server import serve
from tests.support.gitlab.world import PATH, World, token_of


@cache
def _jobs(text):
    return render_jobs(parse_project(text))


def project_files(pythons=PYTHONS, suites=SUITES, **gitlab):
    """Return the files of a project with its jobs generated. Keywords go to `gitlab:`."""
    text = config_text("gitlab", pythons, suites, gitlab)
    return {"harness.yaml": text, CI_FILE: INCLUDE, JOBS_FILE: _jobs(text), "shared.txt": "one\n"}


class Scene(Steps, World):
    """The GitLab double with a bot."""

    name, title, sign = "gitlab", "GitLab", "!"
    project_files = staticmethod(project_files)
    serve = serve

    def connect(self):
        server = Server(self.url, PATH, token_of("bot"))
        return GitLabForge(server, Api(server) if self.folder else DirectApi(server, self))

    def environ(self, user="bot"):
        return {"GITLAB_URL": self.url, "GITLAB_PROJECT": PATH, "GITLAB_TOKEN": token_of(user)}

    def use_own_token(self):
        """Do nothing, since the bot always has a token of its own here."""

    @contextlib.contextmanager
    def target_locked(self):
        """Let nobody push to main."""
        before, self.protected["main"] = self.protected["main"], (0, 40)
        yield
        self.protected["main"] = before

    def skip(self, pipeline):
        pipeline.status, pipeline.attempts = "skipped", []

    def repeated_builds(self):
        """Return the pipelines that the bot started for a build that had one."""
        first = {(one.ref, one.sha): one for one in reversed(self.builds())}
        return [one for one in self.builds() if first[one.ref, one.sha] is not one]

    def pipeline_url(self, pipeline):
        return f"{self.url}/{PATH}/-/pipelines/{pipeline.id}"

    def job_url(self, pipeline, job):
        return f"{self.url}/{PATH}/-/jobs/{job.id}"

    def branch_url(self, branch):
        return f"{self.url}/{PATH}/-/pipelines?ref={branch}"

    def file_link(self, job_name, path):
        """Return the address of a file that a job uploaded, as `last_comment` gives it."""
        return f"<{job_name}>/artifacts/file/{path}"


in_memory, over_http = Scene.in_memory, Scene.over_http
