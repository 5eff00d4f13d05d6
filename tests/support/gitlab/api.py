"""The REST endpoints that the harness uses. Any other is a 404."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, unquote, urlencode

import yaml

from tests.support.forge.server import Reply
from tests.support.gitlab import ci
from tests.support.gitlab.world import PATH, Note, token_of

PROJECT_ID = 7
PROJECT = f"/projects/(?:{PROJECT_ID}|{quote(PATH, safe='')})"
REQUEST = rf"{PROJECT}/merge_requests/(\d+)"
ISSUE = rf"{PROJECT}/issues/(\d+)"
PIPELINE = rf"{PROJECT}/pipelines/(\d+)"
ROUTES = []


def route(method, pattern, level=20):
    def add(function):
        ROUTES.append((method, re.compile(pattern), level, function))
        return function

    return add


def answer(world, token, method, path, params):
    """Return the reply to one call. `path` is still URL-encoded, and starts after /api/v4."""
    world.calls.append(f"{method} {path}")
    user = next((name for name in world.levels if token == token_of(name)), None)
    if user is None:
        return Reply(401, {"message": "401 Unauthorized"})
    for verb, pattern, level, function in ROUTES:
        if verb == method and (found := pattern.fullmatch(path)):
            if world.levels[user] < level:
                return Reply(403, {"message": "403 Forbidden"})
            try:
                result = function(Call(world, user, path, params), *map(unquote, found.groups()))
            except Reply as reply:
                return reply
            return result if isinstance(result, Reply) else Reply(200, result)
    return Reply(404, {"error": "404 Not Found"})


def when(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def one(items):
    for item in items:
        if item is not None:
            return item
    raise Reply(404, {"message": "404 Not found"})


@dataclass
class Call:
    world: object
    user: str
    path: str
    params: dict

    def page(self, items, show, visible=lambda item: True):
        """Return one page. What is not visible is dropped after paging, so it may be empty."""
        page, size = int(self.params.get("page", 1)), min(int(self.params.get("per_page", 20)), 100)
        more = len(items) > page * size
        headers = {"X-Page": str(page), "X-Next-Page": str(page + 1) if more else ""}
        if more:
            query = urlencode({**self.params, "page": page + 1})
            headers["Link"] = f'<{self.world.url}/api/v4{self.path}?{query}>; rel="next"'
        shown = filter(visible, items[(page - 1) * size : page * size])
        return Reply(200, list(map(show, shown)), headers)

    def ordered(self, oldest_first):
        return oldest_first if self.params.get("sort") == "asc" else oldest_first[::-1]

    def keeps(self, **values):
        return all(self.params.get(name, value) == value for name, value in values.items())

    def request(self, iid):
        return one([self.world.requests.get(int(iid))])

    def pipeline(self, number):
        return one(p for p in reversed(self.world.pipelines) if p.id == int(number))

    def job(self, number):
        pipelines = reversed(self.world.pipelines)
        return one(job for p in pipelines for job in p.attempts if job.id == int(number))

    def show_user(self, name):
        return {"id": self.world.user_id(name), "username": name, "state": "active"}

    def show_request(self, request):
        return {
            "id": 500 + request.iid,
            "iid": request.iid,
            "title": request.title,
            "description": request.description,
            "state": request.state,
            "draft": request.draft,
            "sha": request.sha,
            "author": self.show_user(request.author),
            "source_branch": request.source,
            "target_branch": request.target,
            "source_project_id": PROJECT_ID + request.fork,
            "target_project_id": PROJECT_ID,
            "updated_at": when(request.updated_at),
            "user_notes_count": sum(not note.system for note in request.notes),
            "web_url": f"{self.world.url}/{PATH}/-/merge_requests/{request.iid}",
        }

    def show_issue(self, issue):
        return {
            "id": 900 + issue.iid,
            "iid": issue.iid,
            "title": issue.title,
            "description": issue.body or None,
            "state": issue.state,
            "author": self.show_user(issue.author),
            "web_url": f"{self.world.url}/{PATH}/-/issues/{issue.iid}",
        }

    def show_note(self, note):
        times = {"created_at": when(note.created_at), "updated_at": when(note.updated_at)}
        author = self.show_user(note.author)
        return {"id": note.id, "body": note.body, "author": author, "system": note.system, **times}

    def show_pipeline(self, pipeline):
        shown = {key: getattr(pipeline, key) for key in ("id", "sha", "ref", "status", "source")}
        return {**shown, "web_url": f"{self.world.url}/{PATH}/-/pipelines/{pipeline.id}"}

    def show_job(self, job):
        shown = {key: getattr(job, key) for key in ("id", "name", "status", "allow_failure")}
        reason = {"failure_reason": job.failure_reason} if job.status == "failed" else {}
        web_url = f"{self.world.url}/{PATH}/-/jobs/{job.id}"
        return {**shown, **reason, "runner": job.runner, "web_url": web_url}


@route("GET", "/user", level=0)
def current_user(call):
    return {**call.show_user(call.user), "commit_email": f"{call.user}@example.invalid"}


@route("GET", "/personal_access_tokens/self", level=0)
def own_token(call):
    return {"scopes": call.world.scopes, "expires_at": call.world.expires_at, "active": True}


@route("GET", "/users", level=0)
def users(call):
    names = [name for name in call.world.levels if name == call.params["username"].lower()]
    return call.page(names, call.show_user)


@route("GET", PROJECT)
def project(call):
    world = call.world
    shown = {"id": PROJECT_ID, "path_with_namespace": PATH, "default_branch": "main"}
    if world.levels[call.user] >= 40:
        shown["ci_push_repository_for_job_token_allowed"] = world.job_tokens_may_push
        shown["ci_pipeline_variables_minimum_override_role"] = world.variables_role
        shown["restrict_user_defined_variables"] = world.variables_role != "developer"
        shown["ci_allow_fork_pipelines_to_run_in_parent_project"] = world.forks_may_run_here
    shown["issues_access_level"] = "enabled" if world.has_issues else "disabled"
    return {**shown, "web_url": f"{world.url}/{PATH}"}


@route("GET", "/projects/([^/]+)/repository/tree", level=0)
def tree(call, path):
    own = {PATH: call.world.repo.files(call.world.head())}
    files = one([(own | call.world.readable_by(call.user)).get(path)])
    return call.page(list(files), lambda name: {"path": name, "type": "blob"})


@route("GET", f"{PROJECT}/variables", level=40)
def variables(call):
    return call.page(call.world.variables, dict)


@route("GET", rf"{PROJECT}/members/all/(\d+)")
def member(call, number):
    levels = call.world.levels
    name = one(name for name in levels if levels[name] and call.world.user_id(name) == int(number))
    return {**call.show_user(name), "access_level": levels[name]}


def show_rule(rule):
    name, (push, merge) = rule
    return {
        "name": name,
        "push_access_levels": [{"access_level": push, "deploy_key_id": None}],
        "merge_access_levels": [{"access_level": merge}],
    }


@route("GET", f"{PROJECT}/protected_branches", level=40)
def protected_branches(call):
    return call.page(list(call.world.protected.items()), show_rule)


@route("POST", f"{PROJECT}/protected_branches", level=40)
def protect(call):
    name, protected = call.params["name"], call.world.protected
    if name in protected:
        return Reply(409, {"message": f"Protected branch '{name}' already exists"})
    protected[name] = tuple(call.params.get(f"{to}_access_level", 40) for to in ("push", "merge"))
    return Reply(201, show_rule((name, protected[name])))


@route("GET", f"{PROJECT}/repository/branches/([^/]+)")
def get_branch(call, branch):
    world = call.world
    return {
        "name": branch,
        "commit": {"id": one([world.head(branch)])},
        "protected": bool(world.rules_for(branch)),
        "can_push": world.denial(call.user, branch) is None,
    }


@route("DELETE", f"{PROJECT}/repository/branches/([^/]+)", level=30)
def delete_branch(call, branch):
    one([call.world.head(branch)])
    if call.world.rules_for(branch) and call.world.levels[call.user] < 40:
        return Reply(403, {"message": "403 Forbidden"})
    call.world.move(branch, None, call.user)
    return Reply(204)


@route("GET", f"{PROJECT}/merge_requests")
def merge_requests(call):
    found = [
        request
        for request in call.world.requests.values()
        if call.keeps(state=request.state, source_branch=request.source)
    ]
    return call.page(call.ordered(found), call.show_request)


@route("POST", f"{PROJECT}/merge_requests", level=30)
def create_merge_request(call):
    world, source, target = call.world, call.params["source_branch"], call.params["target_branch"]
    for other in world.requests.values():
        if (other.source, other.target, other.state, other.fork) == (
            source,
            target,
            "opened",
            False,
        ):
            return Reply(409, {"message": ["Another open merge request already exists"]})
    request = world.add_request(call.user, "", source, target, one([world.head(source)]), False)
    return Reply(201, update_merge_request(call, request.iid))


@route("PUT", REQUEST, level=30)
def update_merge_request(call, iid):
    description = call.world.run_quick_actions(call.params["description"], call.user)
    call.world.change(call.request(iid).iid, title=call.params["title"], description=description)
    return merge_request(call, iid)


@route("GET", REQUEST)
def merge_request(call, iid):
    return call.show_request(call.request(iid))


@route("GET", f"{REQUEST}/versions")
def versions(call, iid):
    def show(version):
        return {"id": version[0], "head_commit_sha": version[1], "created_at": when(version[2])}

    return call.page(call.request(iid).versions[::-1], show)


@route("GET", f"{REQUEST}/notes")
def notes(call, iid):
    return call.page(call.ordered(call.request(iid).notes), call.show_note, lambda n: n.readable)


@route("POST", f"{REQUEST}/notes", level=0)
def create_note(call, iid):
    request, body = call.request(iid), call.params["body"]
    if len(body) > 1_000_000 or len(request.notes) >= call.world.MAX_COMMENTS:
        return Reply(400, {"message": "400 Bad request - Note is not valid"})
    note = call.world.say(request.iid, body, call.user)
    return Reply(201, call.show_note(note)) if note else Reply(202, {"commands_changes": {}})


@route("GET", f"{PROJECT}/issues")
def issues(call):
    author = int(call.params.get("author_id", 0))
    found = [
        issue
        for issue in call.world.issues.values()
        if call.keeps(state=issue.state) and author in (0, call.world.user_id(issue.author))
    ]
    return call.page(call.ordered(found), call.show_issue)


def check_issue(call):
    if len(call.params.get("title", "")) > 255 or len(call.params.get("description", "")) > 2**20:
        raise Reply(400, {"message": "400 Bad request - Issue is not valid"})


@route("POST", f"{PROJECT}/issues")
def create_issue(call):
    if not call.world.has_issues:
        return Reply(403, {"message": "403 Forbidden"})
    check_issue(call)
    title, body = call.params["title"], call.params.get("description", "")
    return Reply(201, call.show_issue(call.world.open_issue(title, body, call.user)))


@route("PUT", ISSUE)
def update_issue(call, iid):
    issue, params = one([call.world.issues.get(int(iid))]), call.params
    check_issue(call)
    if "description" in params:
        issue.body = call.world.run_quick_actions(params["description"], call.user)
    issue.title = params.get("title", issue.title)
    issue.edits += "title" in params or "description" in params
    if "state_event" in params:
        issue.state = {"close": "closed", "reopen": "opened"}[params["state_event"]]
    return call.show_issue(issue)


@route("POST", f"{ISSUE}/notes", level=0)
def create_issue_note(call, iid):
    world, issue = call.world, one([call.world.issues.get(int(iid))])
    if not (body := world.run_quick_actions(call.params["body"], call.user)):
        return Reply(202, {"commands_changes": {}})
    issue.notes.append(Note(next(world.ids), call.user, body, world.tick(), world.now))
    return Reply(201, call.show_note(issue.notes[-1]))


@route("GET", f"{PROJECT}/ci/lint")
def lint(call):
    world = call.world
    files = world.repo.files(one([world.head(call.params.get("content_ref", "main"))]))
    try:
        if ".gitlab-ci.yml" not in files:
            raise ValueError("Please provide content of .gitlab-ci.yml")
        specs, errors = ci.specs(ci.read_config(files, world.readable_by(call.user))), []
    except (ValueError, yaml.YAMLError) as error:
        specs, errors = {}, [str(error)]
    jobs = [{"name": name, "tag_list": spec.get("tags", [])} for name, spec in specs.items()]
    more = {"jobs": jobs} if call.params.get("include_jobs") == "true" else {}
    return {"valid": not errors, "errors": errors, "warnings": [], **more}


def show_runner(numbered):
    number, runner = numbered
    shown = {key: getattr(runner, key) for key in ("description", "status", "paused")}
    return {"id": number, **shown}


@route("GET", f"{PROJECT}/runners", level=40)
def runners(call):
    tags = set(filter(None, call.params.get("tag_list", "").split(",")))
    found = [
        (number, runner)
        for number, runner in enumerate(call.world.runners, 1)
        if call.keeps(status=runner.status, paused=str(runner.paused).lower())
        and tags <= set(runner.tags)
    ]
    return call.page(found, show_runner)


@route("GET", r"/runners/(\d+)", level=40)
def get_runner(call, number):
    runner = one(call.world.runners[int(number) - 1 :])
    return {
        **show_runner((int(number), runner)),
        "tag_list": list(runner.tags),
        "run_untagged": runner.run_untagged,
        "access_level": "ref_protected" if runner.is_protected else "not_protected",
    }


def show_schedule(numbered):
    number, schedule = numbered
    return {"id": number, "description": schedule.description, "active": schedule.active}


@route("GET", f"{PROJECT}/pipeline_schedules")
def schedules(call):
    found = [
        (number, schedule)
        for number, schedule in enumerate(call.world.schedules, 1)
        if call.keeps(scope="active" if schedule.active else "inactive")
    ]
    return call.page(found, show_schedule)


@route("GET", rf"{PROJECT}/pipeline_schedules/(\d+)")
def get_schedule(call, number):
    schedule = one(call.world.schedules[int(number) - 1 :])
    last = schedule.last_pipeline
    return {
        **show_schedule((int(number), schedule)),
        "last_pipeline": last and call.show_pipeline(last),
        "variables": [{"key": key, "value": value} for key, value in schedule.variables.items()],
    }


@route("GET", f"{PROJECT}/pipelines")
def pipelines(call):
    found = [p for p in call.world.pipelines if call.keeps(ref=p.ref, sha=p.sha, source=p.source)]
    return call.page(call.ordered(found), call.show_pipeline)


@route("GET", PIPELINE)
def pipeline(call, number):
    found = call.pipeline(number)
    more = {"yaml_errors": found.yaml_errors, "user": call.show_user(found.user)}
    return {**call.show_pipeline(found), **more}


@route("GET", f"{PIPELINE}/(jobs|bridges|trigger_jobs)")
def jobs(call, number, kind):
    # The old name is only deprecated so far. A version 20 stands for the one that removes it.
    version = call.world.version
    if (kind == "trigger_jobs" and version < (19, 2)) or (kind == "bridges" and version >= (20,)):
        return Reply(404, {"error": "404 Not Found"})
    found = call.pipeline(number)
    listed = found.attempts if call.params.get("include_retried") == "true" else found.jobs
    shown = [job for job in listed if ("trigger" in job.spec) == (kind != "jobs")]
    return call.page(shown[::-1], call.show_job)


@route("POST", f"{PIPELINE}/retry", level=30)
def retry(call, number):
    call.world.retry(call.pipeline(number))
    return Reply(201, pipeline(call, number))


@route("POST", f"{PIPELINE}/cancel", level=30)
def cancel(call, number):
    call.world.cancel(call.pipeline(number))
    return pipeline(call, number)


@route("GET", f"{PROJECT}/jobs")
def project_jobs(call):
    found = [job for pipeline in call.world.pipelines for job in pipeline.attempts]
    return call.page(sorted(found, key=lambda job: -job.id), call.show_job)


@route("GET", rf"{PROJECT}/jobs/(\d+)")
def get_job(call, number):
    return call.show_job(call.job(number))


@route("GET", rf"{PROJECT}/jobs/(\d+)/trace")
def trace(call, number):
    return call.job(number).trace.encode()


@route("GET", rf"{PROJECT}/jobs/(\d+)/artifacts/(.+)")
def artifact(call, number, path):
    return one([call.job(number).artifacts.get(path)])
