"""What GitHub holds for one public repository, and what people do on it.

GitHub keeps times to the second. So each thing that a person does here takes `pace` seconds.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tests.support.forge.world import BaseWorld
from tests.support.github import actions
from tests.support.github.runs import Run

PATH = "group/project"
#: Each role has the rights of those before it.
RANKS = ("read", "triage", "write", "maintain", "admin")
ROLES = {
    **{"bot": "write", "maintainer": "maintain", "developer": "write", "reporter": "triage"},
    **{"stranger": "read", "author": "read", "admin": "admin", "ci": "write"},
}
SKIP = re.compile(r"(?i)\[(skip ci|ci skip|no ci|skip actions|actions skip)\]")
NO_WORKFLOWS = "refusing to allow this token to create or update a workflow without permission"


def token_of(user):
    return f"ghp_fake_token_of_{user}"


@dataclass
class Note:
    id: int
    author: str
    body: str
    created_at: int
    updated_at: int


@dataclass
class Issue:
    iid: int
    author: str
    title: str
    body: str
    updated_at: int
    state: str = "opened"
    notes: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    #: (id, kind, user, time, label), oldest first.
    events: list = field(default_factory=list)
    #: How often its title or its description was written again.
    edits: int = 0


@dataclass(kw_only=True)
class Request(Issue):
    source: str
    target: str
    #: `public`, `hidden` from the bot or `deleted`; or "" for a branch of the repository itself.
    fork: str
    draft: bool = False
    #: Each head that it has had. While it is closed, it does not follow its branch.
    versions: list = field(default_factory=list)
    #: Its JSON as it was last made, with the facts behind that, by the name of the schema.
    payloads: dict = field(default_factory=dict, repr=False)

    @property
    def sha(self):
        return self.versions[-1]

    @property
    def description(self):
        return self.body

    @property
    def home(self):
        """The repository of its branch."""
        return f"{self.author}/project" if self.fork else PATH


@dataclass
class Ruleset:
    name: str
    #: Patterns of branches, in which a single star stops at a slash.
    branches: tuple
    rules: tuple
    #: The users who may bypass it. The default token can't be among them.
    bypass: tuple = ()

    def covers(self, branch):
        globs = (re.escape(one).replace(r"\*\*", ".*") for one in self.branches)
        return any(re.fullmatch(glob.replace(r"\*", "[^/]*"), branch) for glob in globs)


@dataclass
class Runner:
    description: str
    tags: tuple = ()
    status: str = "online"


@dataclass
class Status:
    id: int
    context: str
    state: str
    user: str
    url: str | None
    description: str | None


class World(BaseWorld):
    MAX_COMMENTS = 2500

    def __init__(self, repo, files):
        super().__init__(repo, files, pace=1)
        self.url, self.storage_url = "http://github.invalid", "http://storage.invalid"
        #: A custom role is a key of `custom_roles`, whose value is the role that it extends.
        self.roles, self.custom_roles = dict(ROLES), {}
        #: The bot has a workflow's own token. Otherwise it is a user, whose token has `scopes`.
        self.has_default_token, self.scopes = True, ["repo", "workflow"]
        self.is_private = False
        #: The branches with a classic rule, which lets only those who maintain push.
        self.rulesets, self.classic_rules = [], []
        self.runners = [Runner("gpu", ("self-hosted", "Linux", "gpu"))]
        self.disabled_workflows, self.fork_approval = [], "all_external_contributors"
        #: Who may use each environment: the branches of some patterns, `protected`, or None: all.
        self.environments = {}
        #: (id, old, new, user, time) for each move of a branch, by its repository and its name.
        self.activity = defaultdict(list)
        self.statuses = defaultdict(list)
        #: The seconds until the run of a dispatch is listed.
        self.run_delay = 0

    # People

    def is_app(self, user):
        return user == "bot" and self.has_default_token

    def login(self, user):
        return "github-actions[bot]" if self.is_app(user) else user

    def user_id(self, user):
        return 41898282 if self.is_app(user) else list(self.roles).index(user) + 1

    def base_role(self, user):
        return self.custom_roles.get(self.roles[user], self.roles[user])

    def has_role(self, user, role):
        own = "write" if self.is_app(user) else self.base_role(user)
        return RANKS.index(own) >= RANKS.index(role)

    # Git

    def rulesets_for(self, branch):
        return [ruleset for ruleset in self.rulesets if ruleset.covers(branch)]

    def may_bypass(self, user, ruleset):
        return user in ruleset.bypass and not self.is_app(user)

    def _binding(self, user, branch):
        binding = [one for one in self.rulesets_for(branch) if not self.may_bypass(user, one)]
        return {rule for ruleset in binding for rule in ruleset.rules}

    def forbids_force(self, user, branch):
        return "non_fast_forward" in self._binding(user, branch) or branch in self.classic_rules

    def may_push_workflows(self, user):
        return user != "bot" or (not self.has_default_token and "workflow" in self.scopes)

    def denial(self, user, branch, deleting=False, commit=None):
        if not self.has_role(user, "write"):
            return f"Permission to {PATH}.git denied to {self.login(user)}."
        stopping = {"update", "pull_request"} if self.head(branch) else {"creation"}
        if self._binding(user, branch) & ({"deletion"} if deleting else stopping):
            return f"GH013: Repository rule violations found for refs/heads/{branch}."
        if branch in self.classic_rules and (deleting or not self.has_role(user, "maintain")):
            return f"GH006: Protected branch update failed for refs/heads/{branch}."
        if commit and not self.may_push_workflows(user) and (new := self._workflows(commit)):
            tips = self.repo.heads().values()
            return NO_WORKFLOWS if new.difference(*map(self._workflows, tips)) else None
        return None

    def _workflows(self, sha):
        return {item for item in self.repo.files(sha).items() if item[0].startswith(actions.FOLDER)}

    def commit(self, branch, changes, user="maintainer", message="Change", parent=None):
        if denial := self.denial(user, branch):
            raise PermissionError(denial)
        sha = self.repo.commit(parent or self.head(branch) or self.head(), changes, message)
        self.tick()
        self.move(branch, sha, user)
        return sha

    def pushed(self, branch, old, new, user):
        if new == old:
            return
        self.activity[PATH, branch].append((next(self.ids), old, new, user, int(self.now)))
        if new is None:
            return
        if branch == "main":
            self.moves.append((user, old, new))
        opened = self.open_requests()
        for request in self.landed_by(branch, old, new):
            request.state = "merged"
            self.record(request, "merged", user)
        for request in opened:
            if request.source == branch and not request.fork:
                self._follow_branch(request, user, "synchronize")
        if not (self.is_app(user) or SKIP.search(self.repo.message(new))):
            self._trigger("push", {}, f"refs/heads/{branch}", branch, new, user)

    # Pull requests and issues

    def _next_number(self):
        """Requests and issues share their numbers."""
        return len(self.requests) + len(self.issues) + 1

    def open(self, changes, author="author", title="A change", target="main", **more):
        """Open a request from a fork, and return its number. `source` names the fork's branch."""
        sha = self.repo.commit(self.head(target), changes, more.get("message", "Change"))
        source = more.get("source", f"topic-{self._next_number()}")
        moved = (next(self.ids), None, sha, author, int(self.tick()))
        self.activity[f"{author}/project", source].append(moved)
        return self.add_request(author, title, source, target, fork="public").iid

    def add_request(self, author, title, source, target, fork="", body=""):
        iid, sides = self._next_number(), {"source": source, "target": target, "fork": fork}
        request = self.requests[iid] = Request(iid, author, title, body, int(self.now), **sides)
        self._follow_branch(request, author, "opened")
        return request

    def push(self, iid, changes, parent=None):
        """Push to a request's branch, and return the commit."""
        request = self.requests[iid]
        if not request.fork:
            return self.commit(request.source, changes, request.author, "More", parent)
        moves = self.activity[request.home, request.source]
        sha = self.repo.commit(parent or moves[-1][2], changes, "More")
        moves.append((next(self.ids), moves[-1][2], sha, request.author, int(self.tick())))
        if request.state == "opened":
            self._follow_branch(request, request.author, "synchronize")
        return sha

    def _follow_branch(self, request, user, action):
        sha = self.activity[request.home, request.source][-1][2]
        request.versions += [sha] if request.versions[-1:] != [sha] else []
        request.updated_at = int(self.now)
        self.repo.set_ref(f"refs/pull/{request.iid}/head", sha)
        self._trigger_for(request, user, action=action)

    def change(self, iid, **fields):
        request, before = self.requests[iid], dict(vars(self.requests[iid]))
        vars(request).update(fields, updated_at=int(self.tick()))
        if request.target != before["target"]:
            self.record(request, "base_ref_changed", request.author)
        if request.state != before["state"]:
            self.record(request, "reopened" if request.state == "opened" else "closed", "author")
            if request.state == "opened":
                self._follow_branch(request, request.author, "reopened")

    def record(self, issue, kind, user, label=None):
        issue.updated_at = int(self.now)
        issue.events.append((next(self.ids), kind, user, issue.updated_at, label))

    def label(self, iid, name, user="maintainer"):
        request = self.requests[iid]
        self.tick()
        request.labels.append(name)
        self.record(request, "labeled", user, name)
        self._trigger_for(request, user, action="labeled", label={"name": name})

    def say(self, iid, body, user="maintainer"):
        self.tick()
        return self.add_comment(self.requests[iid], body, user)

    def add_comment(self, issue, body, user):
        issue.updated_at = int(self.now)
        issue.notes.append(Note(next(self.ids), user, body, issue.updated_at, issue.updated_at))
        return issue.notes[-1]

    def edit(self, note, body):
        note.body, note.updated_at = body, int(self.tick())

    def react(self, note):
        """Add an emoji, which changes no timestamp."""

    def open_issue(self, title, body, user="maintainer"):
        iid = self._next_number()
        self.issues[iid] = Issue(iid, user, title, body, int(self.now))
        return self.issues[iid]

    # Workflow runs and commit statuses

    def _trigger_for(self, request, user, **payload):
        if not self.is_app(user):
            payload["pull_request"] = {"base": {"ref": request.target}}
            ref = f"refs/pull/{request.iid}/merge"
            self._trigger("pull_request", payload, ref, request.source, request.sha, user)

    def _trigger(self, event, payload, ref, branch, sha, user):
        for file in actions.triggered(self.repo.files(sha), event, payload, ref):
            self._start(file, event, payload, ref, branch, sha, user, {})

    def start_pipeline(self, branch, sha, user, source="push", file="harness.yml", **inputs):
        """Start a run of one workflow. `ValueError` says why GitHub would not."""
        return self._start(file, source, {}, f"refs/heads/{branch}", branch, sha, user, inputs)

    def _start(self, file, event, payload, ref, branch, sha, user, inputs):
        number, payload = next(self.ids), {**payload, "repository": {"default_branch": "main"}}
        github = {"event_name": event, "ref": ref, "sha": sha, "event": payload}
        github |= {"run_id": number, "run_attempt": 1, "repository": PATH}
        context = {"github": github, "inputs": inputs}
        workflow = actions.Workflow(self.repo.files(sha), file, context)
        self.pipelines.append(Run(self, number, file, workflow, branch, sha, event, user))
        return self.pipelines[-1]

    def running(self, prefix="bors/"):
        active = [run for run in self.pipelines if run.status == "running"]
        return [run for run in active if run.ref.startswith(prefix) and run.has_appeared]

    def run(self, pipeline, runner):
        pipeline.play(runner)

    def retry(self, pipeline):
        pipeline.rerun_failed()

    def cancel(self, pipeline):
        pipeline.cancel()

    def set_status(self, sha, context, state, user="ci", url=None, description=None):
        self.statuses[sha].append(Status(next(self.ids), context, state, user, url, description))
