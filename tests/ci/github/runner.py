"""Runs the steps of a workflow's job on this machine, as GitHub's runner does.

Scripts really run, each job in a fresh folder. `stand_ins.py` has the actions. Containers, time
limits and cancelling are not modelled.
"""

import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.ci.github.commands import Command, obeyed
from tests.ci.github.stand_ins import STAND_INS, ActionFailed
from tests.support.github.expressions import Scope, holds, interpolate

_SHELLS = {"bash": ["bash", "--noprofile", "--norc", "-eo", "pipefail"], None: ["bash", "-e"]}
_STEP_KEYS = {"id", "name", "if", "env", "run", "shell", "uses", "with"}
#: Each of these keys of the context `github` is a variable too.
_GITHUB_KEYS = ("event_name", "ref", "sha", "run_id", "run_attempt", "repository", "api_url")


@dataclass
class Server:
    """What outlives a job: the git repository, the caches, and the artifacts of each run."""

    repository: Path
    folder: Path
    caches: list = field(default_factory=list)
    #: By the run's id, the files of each artifact by its name.
    artifacts: dict = field(default_factory=dict)

    def new_folder(self, prefix):
        """Return an empty folder."""
        return Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.folder))


@dataclass
class JobResult:
    """What a job has left behind."""

    workspace: Path
    #: The conclusion of each step, by its name.
    steps: dict[str, str] = field(default_factory=dict)
    log: str = field(default="", repr=False)
    uploads: dict[str, dict[str, bytes]] = field(default_factory=dict, repr=False)
    summary: str = field(default="", repr=False)
    commands: list[Command] = field(default_factory=list)

    @property
    def conclusion(self):
        """The conclusion of the whole job."""
        return "failure" if "failure" in self.steps.values() else "success"


def run_steps(workflow, job, results, server, environ):
    """Run one of a workflow's jobs, and return its `JobResult`.

    `results` has those of the jobs before it, by id. `environ` has the machine's own variables.
    """
    running = _RunningJob(workflow, job, results, server, environ)
    for step in job.spec["steps"]:
        running.take(step)
    return running.result


class _RunningJob:
    def __init__(self, workflow, job, results, server, environ):
        self.server, self.github = server, workflow.context["github"]
        self.workspace, self._temp = server.new_folder("work"), server.new_folder("temp")
        self.artifacts = server.artifacts.setdefault(self.github["run_id"], {})
        self.result = JobResult(self.workspace)
        self._job, self._environ = job, environ
        self._contexts = {**workflow.contexts(job, results), "steps": {}}

    def take(self, step):
        assert set(step) <= _STEP_KEYS
        has_failed = self.result.conclusion == "failure"
        scope = Scope(self._contexts, not has_failed, has_failed, workspace=self.workspace)
        conclusion, outputs = "skipped", {}
        if holds(step.get("if"), scope):
            try:
                outputs = (self._use if "uses" in step else self._run)(step, scope)
                conclusion = "success"
            except ActionFailed as error:
                self.result.log += f"{error}\n"
                conclusion = "failure"
        self.result.steps[step["name"]] = conclusion
        if "id" in step:
            self._contexts["steps"][step["id"]] = {"conclusion": conclusion, "outputs": outputs}

    def _use(self, step, scope):
        inputs = {key.replace("-", "_"): interpolate(x, scope) for key, x in step["with"].items()}
        return STAND_INS[step["uses"]](self, **inputs)

    def _run(self, step, scope):
        script, summary = self._temp / "script.sh", self._temp / "summary.md"
        script.write_text(interpolate(step["run"], scope))
        summary.write_text("")
        usual_shell = self._job.document.get("defaults", {}).get("run", {}).get("shell")
        done = subprocess.run(
            [*_SHELLS[step.get("shell", usual_shell)], script],
            cwd=self.workspace,
            env=self._variables(step, scope) | {"GITHUB_STEP_SUMMARY": str(summary)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=900,
        )
        streams = [stream.decode(errors="replace") for stream in (done.stdout, done.stderr)]
        self.result.log += "".join(streams)
        self.result.commands += obeyed(*streams)
        self.result.summary += summary.read_text()
        if done.returncode:
            raise ActionFailed(f"Process completed with exit code {done.returncode}.")
        return {}

    def _variables(self, step, scope):
        levels = (self._job.document, self._job.spec, step)
        return {
            **self._environ,
            **{
                key: interpolate(x, scope)
                for one in levels
                for key, x in one.get("env", {}).items()
            },
            **{f"GITHUB_{key.upper()}": str(self.github[key]) for key in _GITHUB_KEYS},
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": str(self.workspace),
            "RUNNER_NAME": "runner-1",
            "RUNNER_TEMP": str(self._temp),
        }
