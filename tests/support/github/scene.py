"""A project on the double, with the real bot at work on it."""

import contextlib
from functools import cache
from urllib.parse import quote

from harness.ci.github.files import render_files
from harness.forge.github import forge_for
from harness.forge.github.api import Api
from harness.forge.server import Server
from tests.support.forge.scene import PYTHONS, SUITES, Steps, config_text, parse_project
from tests.support.github.api import Gateway
from tests.support.github.server import mount, serve
from tests.support.github.world import PATH, Ruleset, World, token_of


@cache
def _workflows(text):
    return render_files(parse_project(text))


def project_files(pythons=PYTHONS, suites=SUITES, **github):
    """Return the files of a project with its workflows generated. Keywords go to `github:`."""
    text = config_text("github", pythons, suites, github)
    return {"harness.yaml": text, **_workflows(text), "shared.txt": "one\n"}


class Scene(Steps, World):
    """The GitHub double with a bot. That has the default token, and nothing is protected."""

    name, title, sign = "github", "GitHub", "#"
    project_files = staticmethod(project_files)
    serve = serve

    def __init__(self, *args):
        super().__init__(*args)
        self.api = Gateway(self)

    def connect(self, user="bot"):
        """Return a new client, whose clock is the double's. So its waits take no real time."""
        server = Server(self.url, PATH, token_of(user))
        api = Api(server, sleep=self.tick, clock=lambda: self.now)
        if self.folder is None:
            mount(self, api.session)
        return forge_for(server, api)

    def environ(self, user="bot"):
        named = {"GITHUB_SERVER_URL": self.url, "GITHUB_REPOSITORY": PATH}
        return {**named, "GITHUB_TOKEN": token_of(user)}

    def use_own_token(self):
        """Make a user of the bot, protect main and the bot's state, and start the bot anew."""
        self.has_default_token, self.roles["bot"], self.api.hourly.limit = False, "maintain", 5000
        self.rulesets += [
            Ruleset("main", ("main",), ("update", "deletion"), ("bot", "maintainer")),
            Ruleset("state", ("bors/state",), ("creation", "update"), ("bot", "maintainer")),
        ]
        self.restart()

    @contextlib.contextmanager
    def target_locked(self):
        """Let nobody push to main."""
        self.rulesets.append(lock := Ruleset("lock", ("main",), ("update",)))
        yield
        self.rulesets.remove(lock)

    def skip(self, pipeline):
        pipeline.status, pipeline.everything = "skipped", []

    def repeated_builds(self):
        """Return the runs that the bot started for a build that had one which it could see."""
        return [run for run in self.builds() if run.is_needless]

    def pipeline_url(self, pipeline):
        return f"{self.url}/{PATH}/actions/runs/{pipeline.id}"

    def job_url(self, pipeline, job):
        return f"{self.pipeline_url(pipeline)}/job/{job.id}"

    def branch_url(self, branch):
        return f"{self.url}/{PATH}/actions?query={quote(f'branch:{branch}', safe='')}"

    def file_link(self, job_name, path):
        """Return the page of the run, as `last_comment` gives it. No file has one of its own."""
        return "PIPELINE"


in_memory, over_http = Scene.in_memory, Scene.over_http
