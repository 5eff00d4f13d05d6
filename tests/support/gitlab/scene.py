"""A project on the double, with the real bot at work on it."""

import contextlib
import re
from functools import cache
from pathlib import Path

import yaml

from harness.base import yamlfile
from harness.bot.poll import Bot
from harness.ci.gitlab import CI_FILE, INCLUDE, JOBS_FILE, render_jobs
from harness.config import Config, Project
from harness.forge.clone import Clone
from harness.forge.gitlab import GitLabForge
from harness.forge.gitlab.api import Api
from harness.forge.server import Server
from tests.support.gitlab.ci import Exit
from tests.support.gitlab.direct import DirectApi, MemoryClone
from tests.support.gitlab.repos import MemoryRepo, RealRepo
from tests.support.gitlab.server import serve
from tests.support.gitlab.world import PATH, World, token_of

CPU, GPU, REPORT = "harness:cpu:py3.12", "harness:gpu-cuda13:py3.12", "harness:report"
SUITES = {"cpu": {"paths": ["tests"]}, "gpu": {"paths": ["tests"], "cuda": {13: ["cupy"]}}}


def parse_project(text):
    return Project(Path(), yamlfile.parse(text, "harness.yaml", Config).value)


@cache
def _jobs(text):
    return render_jobs(parse_project(text))


def project_files(pythons=("3.11", "3.12"), suites=SUITES, **gitlab):
    """Return the files of a project with its jobs generated. Keywords go to `gitlab:`."""
    gitlab = {key.replace("_", "-"): value for key, value in gitlab.items()}
    config = {"pythons": list(pythons), "suites": suites, "gitlab": {"install": ".", **gitlab}}
    text = yaml.safe_dump(config)
    return {"harness.yaml": text, CI_FILE: INCLUDE, JOBS_FILE: _jobs(text), "shared.txt": "one\n"}


def failing(*names, code=1, **how):
    """Return a runner on which the jobs with these names fail, and so the report's job."""

    def run(pipeline, job):
        red = job.name == REPORT and any(other.status == "failed" for other in pipeline.jobs)
        return Exit(code, **how) if job.name in names else Exit(int(red))

    return run


def last_comment(gitlab, iid):
    """Return the bot's last comment, with names in place of the server, the merge and the ids."""
    body = re.sub(r"\n\n<!-- harness-bot [\d-]+ -->\Z", "\n", gitlab.last(iid))
    body = body.replace(f"{gitlab.url}/group/project/-", "URL")
    for pipeline in gitlab.builds():
        body = body.replace(pipeline.sha, "MERGE").replace(pipeline.sha[:10], "SHORT")
        body = re.sub(rf"(pipeline |pipelines/){pipeline.id}\b", r"\1N", body)
        for job in pipeline.jobs:
            body = re.sub(rf"URL/jobs/{job.id}\b", f"<{job.name}>", body)
    return body


class Scene(World):
    """The double with a bot, and the steps in which tests tell their conversations."""

    def __init__(self, repo, files, folder=None):
        super().__init__(repo, files)
        self.folder, self.log, self._starts = folder, [], 0

    def restart(self):
        """Start a new bot, on a machine that has nothing of the last one's."""
        server = Server(self.url, PATH, token_of("bot"))
        if self.folder is None:
            forge, repo = GitLabForge(server, DirectApi(server, self)), MemoryClone(self)
        else:
            self._starts += 1
            forge = GitLabForge(server, Api(server))
            copy = RealRepo(self.folder / f"clone{self._starts}")
            with self.undisturbed():
                repo = Clone(copy.folder, forge.remote(forge.project()))
        self.bot = Bot(forge, repo, log=self.log.append)

    @contextlib.contextmanager
    def undisturbed(self):
        """Let calls through without the faults that the test has set up."""
        intercept, self.intercept = self.intercept, lambda method, path, act: act()
        yield
        self.intercept = intercept

    def poll(self):
        assert self.bot.poll() == []

    def ask(self, iid, body, user="maintainer"):
        """Comment, let the bot poll, and return all that it answered."""
        before = len(self.answers(iid))
        self.say(iid, body, user)
        self.poll()
        return "\n".join(self.answers(iid)[before:])

    def approve(self, *changes):
        """Open a request for each set of files, comment `r+` on it, and return the numbers."""
        iids = [self.open(change) for change in changes]
        for iid in iids:
            self.say(iid, "bors r+")
        return iids

    def is_bad(self, sha):
        """Say whether a file of a commit says `bad`, or two say `clash` with the same number."""
        texts = [text for text in self.repo.files(sha).values() if len(text) < 20]
        clashes = [text for text in texts if text.startswith("clash")]
        return "bad" in texts or len(set(clashes)) < len(clashes)

    def by_files(self, pipeline, job):
        """Play a runner on which the CPU job fails if the commit is bad."""
        runner = failing(CPU) if self.is_bad(pipeline.sha) else failing()
        return runner(pipeline, job)

    def finish(self, runner=None):
        """Run the bot's pipelines to their end, and let it see that."""
        assert self.running(), "no pipeline is running"
        for pipeline in self.running():
            self.run(pipeline, runner or self.by_files)
        self.poll()

    def drain(self):
        """Poll and run pipelines until none is left."""
        self.poll()
        for _ in range(100):
            if self.running():
                self.finish()
        assert not self.running()

    def last(self, iid):
        return self.answers(iid)[-1]

    def merged(self):
        return [iid for iid, request in self.requests.items() if request.state == "merged"]

    def builds(self, prefix="bors/"):
        return [pipeline for pipeline in self.pipelines if pipeline.ref.startswith(prefix)]

    def environ(self, user="bot"):
        return {"GITLAB_URL": self.url, "GITLAB_PROJECT": PATH, "GITLAB_TOKEN": token_of(user)}


@contextlib.contextmanager
def over_http(folder, files):
    with serve(Scene(RealRepo(folder / "server.git"), files, folder)) as scene:
        scene.restart()
        yield scene


def in_memory(files):
    scene = Scene(MemoryRepo(), files)
    scene.restart()
    return scene
