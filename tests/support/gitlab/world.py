"""What GitLab holds for one project, and what people do on it."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import yaml

from tests.support.forge.world import BaseWorld
from tests.support.gitlab import ci

PATH = "group/project"
LEVELS = {"bot": 40, "maintainer": 40, "developer": 30, "reporter": 20, "stranger": 0, "author": 0}
LOG_LIMIT = 4 * 2**20
QUICK_ACTION = re.compile(r"(?ims)^```.+?\n```$|^/(close|merge|approve|label|assign)\b[^\n]*\n?")


def token_of(user):
    return f"glpat-fake-token-of-{user}"


@dataclass
class Note:
    id: int
    author: str
    body: str
    created_at: float
    updated_at: float
    system: bool = False
    #: False for a mention from somewhere that the reader can't see.
    readable: bool = True


@dataclass
class Request:
    iid: int
    author: str
    title: str
    source: str
    target: str
    fork: bool
    updated_at: float
    description: str = ""
    state: str = "opened"
    draft: bool = False
    #: (id, head commit, time), oldest first.
    versions: list = field(default_factory=list)
    notes: list = field(default_factory=list)

    @property
    def sha(self):
        return self.versions[-1][1]


@dataclass
class Issue:
    iid: int
    author: str
    title: str
    body: str
    state: str = "opened"
    notes: list = field(default_factory=list)
    #: How often its title or its description was written again.
    edits: int = 0


@dataclass
class Runner:
    description: str
    tags: tuple = ()
    run_untagged: bool = False
    is_protected: bool = False
    status: str = "online"
    paused: bool = False


@dataclass
class Schedule:
    description: str
    variables: dict = field(default_factory=dict)
    active: bool = True
    last_pipeline: ci.Pipeline | None = None


@dataclass
class OtherProject:
    """A private project on the same server."""

    members: tuple
    files: dict = field(default_factory=dict)


class World(BaseWorld):
    MAX_COMMENTS = 5000

    def __init__(self, repo, files):
        super().__init__(repo, files, pace=0.01)
        self.url = "http://gitlab.invalid"
        self.levels = dict(LEVELS)
        self.version = (18, 6)
        self.schedules = []
        self.other_projects = {}
        #: The scopes of every token, and its last day.
        self.scopes, self.expires_at = ["api", "write_repository"], None
        #: The project's CI variables, in the words of the API.
        self.variables = []
        self.forks_may_run_here = True
        self.runners = [Runner("cpu", run_untagged=True), Runner("gpu", ("gpu",))]
        #: The files in each cache, by its key, and those in the `.git` that the runner keeps.
        self.caches, self.kept_git = {}, {}
        #: A pattern's lowest access levels for pushing and for merging; 0 for nobody.
        self.protected = {"main": (40, 40)}
        self.job_tokens_may_push = False
        #: The lowest role that may start a pipeline with variables.
        self.variables_role = "developer"

    def user_id(self, name):
        return list(self.levels).index(name) + 1

    # Git

    def rules_for(self, branch):
        return [levels for name, levels in self.protected.items() if fnmatchcase(branch, name)]

    def forbids_force(self, user, branch):
        return bool(self.rules_for(branch))

    def denial(self, user, branch, deleting=False, commit=None):
        rules = self.rules_for(branch)
        if self.levels[user] < 30:
            return "You are not allowed to push code to this project."
        if rules and deleting:
            return "You can only delete protected branches using the web interface."
        if rules and not any(0 < push <= self.levels[user] for push, _ in rules):
            return "You are not allowed to push code to protected branches on this project."
        return None

    def commit(self, branch, changes, user="maintainer", message="Change", parent=None):
        if denial := self.denial(user, branch):
            raise PermissionError(denial)
        sha = self.repo.commit(parent or self.head(branch) or self.head(), changes, message)
        self.move(branch, sha, user)
        return sha

    def pushed(self, branch, old, new, user):
        if new is None or new == old:
            return
        if branch == "main":
            self.moves.append((user, old, new))
        opened = self.open_requests()
        for request in self.landed_by(branch, old, new):
            request.state, request.updated_at = "merged", self.tick()
        for request in opened:
            if request.source == branch and not request.fork:
                self._add_version(request, new)
        self.start_pipeline(branch, new, user)

    # Merge requests

    def open(self, changes, author="author", title="A change", target="main", message="Change"):
        """Open a request from a fork, and return its number."""
        sha = self.repo.commit(self.head(target), changes, message)
        return self.add_request(author, title, "topic", target, sha, fork=True).iid

    def add_request(self, author, title, source, target, sha, fork):
        iid = len(self.requests) + 1
        self.requests[iid] = Request(iid, author, title, source, target, fork, self.tick())
        self._add_version(self.requests[iid], sha)
        return self.requests[iid]

    def push(self, iid, changes, parent=None):
        request = self.requests[iid]
        self._add_version(request, self.repo.commit(parent or request.sha, changes, "More"))
        self.say(iid, "added 1 commit", request.author, system=True)
        return request.sha

    def _add_version(self, request, sha):
        request.versions.append((next(self.ids), sha, self.tick()))
        self.repo.set_ref(f"refs/merge-requests/{request.iid}/head", sha)
        self._touch(request)

    def change(self, iid, **fields):
        request = self.requests[iid]
        vars(request).update(fields, updated_at=self.tick())
        if "target" in fields or fields.get("state") == "opened":
            self._add_version(request, request.sha)

    def _touch(self, request):
        if self.now - request.updated_at > 60:
            request.updated_at = self.now

    def say(self, iid, body, user="maintainer", system=False):
        """Post a comment and return it, or None if it holds nothing but quick actions."""
        if not (body := self.run_quick_actions(body, user)):
            return None
        note = Note(next(self.ids), user, body, self.tick(), self.now, system)
        self.requests[iid].notes.append(note)
        self._touch(self.requests[iid])
        return note

    def run_quick_actions(self, body, user):
        def run(match):
            self.quick_actions += [(user, match[1])] if match[1] else []
            return "" if match[1] else match[0]

        return QUICK_ACTION.sub(run, body.replace("\r", "")).rstrip()

    def edit(self, note, body):
        note.body, note.updated_at = body, self.tick()

    def react(self, note):
        """Add an emoji or a first reply, which changes the same timestamp as an edit does."""
        note.updated_at = self.tick()

    # Issues

    def open_issue(self, title, body, user="maintainer"):
        iid = len(self.issues) + 1
        self.issues[iid] = Issue(iid, user, title, self.run_quick_actions(body, user))
        return self.issues[iid]

    # Pipelines

    def readable_by(self, user):
        """Return the files of the other projects that a user can read, by their paths."""
        others = self.other_projects.items()
        return {path: other.files for path, other in others if user in other.members}

    def schedule(self, description, **variables):
        """Add a schedule for main, and return the pipeline of its first run."""
        named = {"CI_PIPELINE_SCHEDULE_DESCRIPTION": description, **variables}
        pipeline = self.start_pipeline("main", self.head(), "maintainer", "schedule", **named)
        self.schedules.append(Schedule(description, variables, last_pipeline=pipeline))
        return pipeline

    def start_pipeline(self, branch, sha, user, source="push", **variables):
        files, message = self.repo.files(sha), self.repo.message(sha)
        if ".gitlab-ci.yml" not in files:
            return None
        pipeline = ci.Pipeline(next(self.ids), sha, branch, source, user)
        variables |= {"CI_PIPELINE_SOURCE": source, "CI_DEFAULT_BRANCH": "main"}
        variables |= {"CI_COMMIT_SHA": sha, "CI_COMMIT_MESSAGE": message}
        variables["CI_PIPELINE_ID"] = str(pipeline.id)
        if source != "merge_request_event":
            variables["CI_COMMIT_BRANCH"] = branch
        try:
            if re.search(r"(?i)\[(ci[ _-]skip|skip[ _-]ci)\]", message):
                pipeline.status = "skipped"
            elif not (planned := ci.plan(ci.read_config(files, self.readable_by(user)), variables)):
                return None
            else:
                pipeline.attempts = [ci.Job(next(self.ids), *job) for job in planned]
        except (ValueError, yaml.YAMLError) as error:
            pipeline.status, pipeline.yaml_errors = "failed", str(error)
        self.pipelines.append(pipeline)
        return pipeline

    def running(self, prefix="bors/"):
        return [p for p in self.pipelines if p.status == "running" and p.ref.startswith(prefix)]

    def run(self, pipeline, runner):
        """Run the jobs that are pending. `runner(pipeline, job)` gives each one's `Exit`."""
        for name in [job.name for job in pipeline.jobs if job.status == "pending"]:
            while (job := pipeline.job(name)).status == "pending":
                if job.spec.get("when") == "manual":
                    job.status = "manual"
                elif self._is_blocked(pipeline, job):
                    job.status = "skipped"
                else:
                    self._restore(pipeline, job)
                    ended = runner(pipeline, job)
                    self._keep(pipeline, job, ended)
                    self._end(pipeline, job, ended)
        blocking = {job.status for job in pipeline.jobs if not job.allow_failure}
        pipeline.status = next((s for s in ("failed", "manual") if s in blocking), "success")

    def _is_blocked(self, pipeline, job):
        if job.spec.get("when") == "always" or not (needs := job.needs):
            return False
        needed = [other for other in pipeline.jobs if other.group in needs]
        return any(other.status != "success" and not other.allow_failure for other in needed)

    def _cache_key(self, pipeline, job):
        """Return the whole key of a job's cache. A Maintainer has the protected one anywhere."""
        is_protected = self.rules_for(pipeline.ref) or self.levels[pipeline.user] >= 40
        key = ci.cache_key(job, self.repo.files(pipeline.sha))
        return key and f"{key}-{'protected' if is_protected else 'non_protected'}"

    def _restore(self, pipeline, job):
        if job.variables.get("GIT_STRATEGY") == "clone":
            self.kept_git = {}
        job.inherited = dict(self.kept_git)
        key = self.caches and self._cache_key(pipeline, job)
        if key and "pull" in ci.cache_policy(job):
            job.inherited |= self.caches.get(key, {})

    def _keep(self, pipeline, job, ended):
        self.kept_git |= ended.left_in_git
        key = ended.cached and self._cache_key(pipeline, job)
        if key and "push" in ci.cache_policy(job):
            self.caches[key] = ended.cached

    def _end(self, pipeline, job, ended):
        job.status = "failed" if ended.code else "success"
        job.failure_reason = ended.reason if ended.code else None
        job.runner = {"id": sum(ended.runner.encode()) % 100, "description": ended.runner}
        marks = [f"section_start:{self.now:.0f}:{name}\r\x1b[0K\n" for name in ended.sections]
        job.artifacts = {} if "timeout" in (job.failure_reason or "") else ended.artifacts
        job.trace = "".join([*marks[:2], ended.output, *marks[2:]])
        if job.failure_reason == "script_failure":
            job.trace += f"\n\x1b[31;1mERROR: Job failed: exit code {ended.code}\n\x1b[0;m\n"
        if len(job.trace) > LOG_LIMIT:
            job.trace = f"{job.trace[:LOG_LIMIT]}\nJob's log exceeded limit of {LOG_LIMIT} bytes.\n"
        if job.failure_reason != "script_failure":
            return
        retry = job.spec.get("retry", {})
        earlier = sum(other.name == job.name for other in pipeline.attempts) - 1
        if ended.code in retry.get("exit_codes", []) and earlier < retry["max"]:
            self._clone(pipeline, job)

    def _clone(self, pipeline, job):
        job.retried, pipeline.status = True, "running"
        again = ci.Job(next(self.ids), job.name, job.spec, job.variables, job.stage)
        pipeline.attempts.append(again)

    def retry(self, pipeline):
        again = [job for job in pipeline.jobs if job.status in ("failed", "canceled", "skipped")]
        again = [job for job in again if "trigger" not in job.spec]
        for job in sorted(again, key=lambda job: (job.stage, bool(job.needs))):
            self._clone(pipeline, job)

    def cancel(self, pipeline):
        for job in pipeline.jobs:
            if job.status == "pending":
                job.status = pipeline.status = "canceled"
