"""The events that GitHub sends, and the workflows that a project has for them."""

import itertools
from dataclasses import dataclass, field

import yaml

from harness.ci.github.files import render_files
from harness.config import load_project
from tests.support.github.actions import Workflow, triggered

SUITES = {
    "cpu": {"paths": ["tests"]},
    "gpu": {"paths": ["tests"], "cuda": {12: ["cupy-cuda12x"]}},
    "nightly": {"paths": ["tests"], "resolution": "nightly"},
}
OWN_WORKFLOW = "on: workflow_call\njobs: {ruff: {runs-on: ubuntu-latest, steps: [{run: ls}]}}\n"

_run_ids = itertools.count(100)


def configure(project, suites=None, pythons=("3.12",), **github):
    """Write `harness.yaml` with these keys under `github`, and return the workflows' files."""
    section = {"install": "./harness.whl"} | {k.replace("_", "-"): v for k, v in github.items()}
    section = {key: value for key, value in section.items() if value is not None}
    config = {"pythons": list(pythons), "suites": suites or SUITES, "github": section}
    project.write("harness.yaml", yaml.safe_dump(config))
    own = {f".github/workflows/{name}": OWN_WORKFLOW for name in github.get("workflows", ())}
    return render_files(load_project(project.root)) | own


@dataclass(frozen=True)
class Event:
    """Something that may start workflows."""

    name: str
    ref: str = "refs/heads/main"
    payload: dict = field(default_factory=dict)
    #: A dispatch names the one file that it starts, and may have inputs.
    file: str = ""
    inputs: dict = field(default_factory=dict)

    def workflows(self, files, **github):
        """Return the runs that this event starts. `github` adds to the context of that name."""
        event = {"repository": {"default_branch": "main"}, **self.payload}
        context = {"event_name": self.name, "ref": self.ref, "event": event, "run_attempt": 1}
        context |= {"repository": "acme/shapes", "api_url": "", "token": "FAKETOKEN", **github}
        return [
            Workflow(
                files,
                name,
                {"github": {**context, "run_id": next(_run_ids)}, "inputs": self.inputs},
            )
            for name in triggered(files, self.name, event, self.ref)
            if self.file in ("", name)
        ]

    def jobs(self, files, failing=()):
        """Return the names of the jobs that run, if all pass but those named in `failing`."""
        ran = set()
        for workflow in self.workflows(files):
            results = {}
            for job in workflow.jobs:
                result = "failure" if job.name in failing else "success"
                results[job.id] = result if workflow.should_run(job, results) else "skipped"
                ran |= {job.name} if results[job.id] != "skipped" else set()
        return ran


def pull_request(action="opened", branch="feature", label=None):
    """Return an event of a pull request from a fork, whose author has named its branch."""
    request = {"head": {"ref": branch, "repo": {"fork": True}}, "base": {"ref": "main"}}
    payload = {"action": action, "pull_request": request, "sender": {"login": "maria"}}
    labelled = {"label": {"name": label}} if label else {}
    return Event("pull_request", "refs/pull/7/merge", payload | labelled)


def push(branch):
    """Return the push of a branch."""
    return Event("push", f"refs/heads/{branch}")


def schedule(cron):
    """Return the event of one cron line."""
    return Event("schedule", payload={"schedule": cron})


def dispatch(branch, *suites, file="harness.yml"):
    """Return the dispatch of a workflow, narrowed to the locks of `suites` if there are any."""
    locks = " ".join(f"lockfiles/py3.12/{suite}.txt" for suite in suites)
    inputs = {"locks": locks} if suites else {}
    return Event("workflow_dispatch", f"refs/heads/{branch}", file=file, inputs=inputs)


def comment(body, on_request=True):
    """Return a new comment on a pull request, or on an issue."""
    issue = {"pull_request": {"url": "pulls/7"}} if on_request else {}
    payload = {"action": "created", "issue": issue, "comment": {"body": body}}
    return Event("issue_comment", payload=payload)


def run_requested(event_name):
    """Return the event that tells of a new run of the main workflow."""
    run = {"name": "harness", "event": event_name}
    return Event("workflow_run", payload={"action": "requested", "workflow_run": run})


MERGE_GROUP = Event(
    "merge_group", "refs/heads/gh-readonly-queue/main/pr-7-abc", {"action": "checks_requested"}
)
