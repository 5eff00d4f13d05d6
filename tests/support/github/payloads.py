"""The JSON of what the double holds. Each object is made from its schema in the description."""

from datetime import UTC, datetime
from functools import lru_cache

from tests.support.forge.server import NO_COMMIT
from tests.support.github.openapi.check import shown
from tests.support.github.runs import CONCLUSIONS
from tests.support.github.world import PATH, Request

REPOSITORY_ID = 7


@lru_cache(4096)
def when(seconds):
    if seconds is None:
        return None
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def user(world, name, schema="simple-user"):
    return _user(schema, world.login(name), world.user_id(name))


@lru_cache(256)
def _user(schema, login, number):
    return shown(schema, login=login, id=number, type="Bot" if "[" in login else "User")


def repository(world, path=PATH, schema="repository"):
    return _repository(schema, world.url, path, world.is_private, world.has_issues)


@lru_cache(256)
def _repository(schema, url, path, is_private, has_issues):
    return shown(
        schema,
        id=REPOSITORY_ID + (path != PATH),
        name="project",
        full_name=path,
        html_url=f"{url}/{path}",
        default_branch="main",
        private=is_private,
        fork=path != PATH,
        has_issues=has_issues,
    )


def branch(world, name):
    is_protected = bool(world.rulesets_for(name)) or name in world.classic_rules
    commit = shown("commit", sha=world.head(name))
    return shown("branch-with-protection", name=name, commit=commit, protected=is_protected)


def label(name):
    return shown("label", name=name, color="ededed", description="")


def _issue_fields(world, issue, kind):
    return {
        "number": issue.iid,
        "state": "open" if issue.state == "opened" else "closed",
        "title": issue.title,
        "body": issue.body or None,
        "user": user(world, issue.author),
        "labels": [label(name) for name in issue.labels],
        "updated_at": when(issue.updated_at),
        "html_url": f"{world.url}/{PATH}/{kind}/{issue.iid}",
    }


def issue(world, one):
    if not isinstance(one, Request):
        return shown("issue", **_issue_fields(world, one, "issues"))
    links = dict.fromkeys(["diff_url", "html_url", "patch_url", "url"], world.url)
    return shown("issue", **_issue_fields(world, one, "pull"), pull_request=links)


def request(world, one, schema="pull-request"):
    """Return a request. It is made anew only after a change, since each poll lists them all."""
    own = (one.updated_at, one.state, one.sha, one.draft, one.fork, one.title, one.body)
    facts = (*own, *one.labels, one.target, world.head(one.target), world.login(one.author))
    if one.payloads.get(schema, [None])[0] != facts:
        one.payloads[schema] = facts, _request(world, one, schema)
    return one.payloads[schema][1]


def _request(world, one, schema):
    def side(ref, sha, repo):
        return {"label": "", "ref": ref, "sha": sha, "repo": repo, "user": user(world, one.author)}

    home = None if one.fork == "deleted" else repository(world, one.home)
    return shown(
        schema,
        **_issue_fields(world, one, "pull"),
        draft=one.draft,
        merged_at=when(one.updated_at) if one.state == "merged" else None,
        head=side(one.source, one.sha, home),
        base=side(one.target, world.head(one.target) or NO_COMMIT, repository(world)),
    )


def comment(world, note):
    times = {"created_at": when(note.created_at), "updated_at": when(note.updated_at)}
    author = user(world, note.author)
    return shown("issue-comment", id=note.id, body=note.body, user=author, **times)


def event(world, one):
    number, kind, actor, time, name = one
    fields = {"id": number, "event": kind, "actor": user(world, actor), "created_at": when(time)}
    if name:
        return shown(f"{kind}-issue-event", **fields, label={"name": name, "color": "ededed"})
    # The description has no schema for the plain events, and this one asks for nothing more.
    return shown("added-to-project-issue-event", **fields)


def activity(world, ref, move):
    number, old, new, actor, time = move
    return shown(
        "activity",
        id=number,
        before=old or NO_COMMIT,
        after=new or NO_COMMIT,
        ref=ref,
        timestamp=when(time),
        activity_type="branch_deletion" if not new else "push" if old else "branch_creation",
        actor=user(world, actor),
    )


def status(world, one):
    fields = {"id": one.id, "context": one.context, "state": one.state, "target_url": one.url}
    return shown("status", **fields, description=one.description, creator=user(world, one.user))


def run(world, one):
    return shown(
        "workflow-run",
        id=one.id,
        name=one.workflow.name,
        path=f".github/workflows/{one.file}",
        head_branch=one.ref,
        head_sha=one.sha,
        event=one.source,
        status="in_progress" if one.status == "running" else "completed",
        conclusion=CONCLUSIONS.get(one.status),
        run_attempt=one.attempt,
        actor=user(world, one.user),
        created_at=when(one.created_at),
        html_url=f"{world.url}/{PATH}/actions/runs/{one.id}",
    )


def job(world, its_run, one):
    steps = [
        {"name": name, "number": number, "conclusion": conclusion}
        | {"status": "completed" if conclusion else "in_progress"}
        for number, (name, conclusion) in enumerate(one.steps.items(), 1)
    ]
    return shown(
        "job",
        id=one.id,
        run_id=its_run.id,
        run_attempt=one.attempt,
        name=one.name,
        head_sha=its_run.sha,
        status="queued" if one.status == "pending" else "completed",
        conclusion=CONCLUSIONS.get(one.status),
        started_at=when(one.started_at),
        completed_at=when(one.completed_at),
        steps=steps,
        runner_id=one.runner and one.runner["id"],
        runner_name=one.runner and one.runner["description"],
        html_url=f"{world.url}/{PATH}/actions/runs/{its_run.id}/job/{one.id}",
    )


def artifact(upload):
    fields = {"id": upload.id, "name": upload.name, "expired": upload.expired}
    return shown("artifact", **fields, created_at=when(upload.created_at))


def runner(number, one):
    labels = [shown("runner-label", name=tag) for tag in one.tags]
    return shown("runner", id=number, name=one.description, status=one.status, labels=labels)
