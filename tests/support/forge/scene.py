"""The steps in which tests tell their conversations with the real bot, on any forge's double.

Requests, pipelines and jobs have the same attributes on each double, and their states are in
GitLab's words: `opened`, `merged` and `closed`; `pending`, `running`, `success`, `failed`,
`canceled` and `skipped`. The users are `bot`, `maintainer`, `developer`, `reporter`, `stranger`
and `author`.
"""

import contextlib
import re
from pathlib import Path

import yaml

from harness.base import yamlfile
from harness.bot.poll import Bot
from harness.config import Config, Project
from harness.forge.clone import Clone
from tests.support.forge.clone import MemoryClone
from tests.support.forge.repos import MemoryRepo, RealRepo
from tests.support.forge.runners import CPU, failing

PYTHONS = ("3.11", "3.12")
SUITES = {"cpu": {"paths": ["tests"]}, "gpu": {"paths": ["tests"], "cuda": {13: ["cupy"]}}}
BUILD = ".github/workflows/harness.yml"


def parse_project(text):
    return Project(Path(), yamlfile.parse(text, "harness.yaml", Config).value)


def config_text(section, pythons, suites, settings):
    """Return a `harness.yaml` with `settings` in the section of one forge."""
    settings = {key.replace("_", "-"): value for key, value in settings.items()}
    config = {"pythons": list(pythons), "suites": suites, section: {"install": ".", **settings}}
    return yaml.safe_dump(config)


def only_job(name):
    """Return each forge's CI file with one job of the project's own, and no generated one."""
    job = {"runs-on": "ubuntu-latest", "steps": [{"run": "make"}]}
    workflow = {"on": {"workflow_dispatch": {"inputs": {"locks": {}}}}, "jobs": {name: job}}
    return {".gitlab-ci.yml": f"{name}: {{script: [make]}}", BUILD: yaml.safe_dump(workflow)}


def last_comment(scene, iid):
    """Return the bot's last comment, with names in place of the merge, ids and addresses."""
    body = re.sub(r"\n\n<!-- harness-bot [\d-]+ -->\Z", "\n", scene.last(iid))
    for pipeline in scene.builds():
        body = body.replace(pipeline.sha, "MERGE").replace(pipeline.sha[:10], "SHORT")
        body = re.sub(rf"pipeline {pipeline.id}\b", "pipeline N", body)
        names = {scene.job_url(pipeline, job): f"<{job.name}>" for job in pipeline.jobs}
        names[scene.pipeline_url(pipeline)] = "PIPELINE"
        names[scene.branch_url(pipeline.ref)] = f"<{pipeline.ref}>"
        for url, name in names.items():
            body = re.sub(rf"{re.escape(url)}\b", name, body)
    return body


class Steps:
    """A bot, and the steps that are the same on every forge. A `Scene` mixes this into a double."""

    def __init__(self, repo, files, folder=None):
        super().__init__(repo, files)
        self.folder, self.log, self._starts = folder, [], 0

    @classmethod
    def in_memory(cls, files):
        scene = cls(MemoryRepo(), files)
        scene.restart()
        return scene

    @classmethod
    @contextlib.contextmanager
    def over_http(cls, folder, files):
        with cls(RealRepo(folder / "server.git"), files, folder).serve() as scene:
            scene.restart()
            yield scene

    def restart(self):
        """Start a new bot, on a machine that has nothing of the last one's."""
        forge = self.connect()
        if self.folder is None:
            repo = MemoryClone(self)
        else:
            self._starts += 1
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
