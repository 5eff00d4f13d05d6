"""The REST endpoints that the harness uses, each under the id of its operation."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from urllib.parse import urlencode

from tests.support.forge.server import Reply
from tests.support.github import actions, payloads
from tests.support.github.openapi.check import shown
from tests.support.github.world import PATH

MAX_BODY = 65_536
#: The lowest role and the function of each operation.
ENDPOINTS = {}


def serves(operation, role="read"):
    def add(function):
        ENDPOINTS[operation] = role, function
        return function

    return add


def error(status, message, **more):
    return Reply(status, {"message": message, "documentation_url": "", **more})


def one(items):
    for item in items:
        if item is not None:
            return item
    raise error(404, "Not Found")


def invalid(field, message):
    details = [{"field": field, "code": "custom", "message": message}]
    return error(422, "Validation Failed", errors=details)


@dataclass
class Call:
    world: object
    user: str
    path: str
    #: The repository in the path, if it has one.
    repository: str | None
    query: dict
    body: dict

    def page(self, items, show, key=None):
        """Return one page. Its link names the repository by its id, as GitHub's does."""
        page, size = int(self.query.get("page", 1)), min(int(self.query.get("per_page", 30)), 100)
        headers, listed = {}, list(map(show, items[(page - 1) * size : page * size]))
        if len(items) > page * size:
            path = self.path.replace(f"/repos/{PATH}", f"/repositories/{payloads.REPOSITORY_ID}")
            query = urlencode({**self.query, "page": page + 1})
            headers["Link"] = f'<{self.world.url}/api/v3{path}?{query}>; rel="next"'
        return Reply(200, {"total_count": len(items), key: listed} if key else listed, headers)

    def ordered(self, oldest_first):
        return oldest_first if self.query.get("direction") == "asc" else oldest_first[::-1]

    def keeps(self, **values):
        return all(self.query.get(name, value) == value for name, value in values.items())

    def has_state(self, issue):
        state = "open" if issue.state == "opened" else "closed"
        return self.query.get("state", "open") in (state, "all")

    def text(self):
        """Return the `body` of a comment, an issue or a request."""
        if len(text := self.body.get("body") or "") > MAX_BODY:
            raise invalid("body", f"body is too long (maximum is {MAX_BODY} characters)")
        return text

    def title(self, default=None):
        if not 0 < len(title := self.body.get("title", default)) <= 256:
            raise invalid("title", "title is blank or too long (maximum is 256 characters)")
        return title

    def named(self, login):
        return one(name for name in self.world.roles if self.world.login(name) == login.lower())

    def issue(self, number):
        return one([self.world.requests.get(int(number)), self.world.issues.get(int(number))])

    def run(self, number):
        runs = reversed(self.world.pipelines)
        return one(run for run in runs if run.id == int(number) and run.has_appeared)

    def workflow_file(self, name):
        """Return the name of a workflow, which GitHub knows only from the default branch."""
        one([self.world.repo.files(self.world.head()).get(f"{actions.FOLDER}{name}")])
        return name


# People and the repository


@serves("users/get-authenticated")
def current_user(call):
    if call.world.is_app(call.user):
        return error(403, "Resource not accessible by integration")
    return payloads.user(call.world, call.user, "public-user")


@serves("users/get-by-username")
def get_user(call, username):
    return payloads.user(call.world, call.named(username), "public-user")


@serves("repos/get")
def get_repository(call):
    return payloads.repository(call.world, schema="full-repository")


@serves("repos/get-collaborator-permission-level", "write")
def permission(call, username):
    world, name = call.world, call.named(username)
    base = world.base_role(name)
    folded = {"maintain": "write", "triage": "read"}.get(base, base)
    fields = {"permission": folded, "role_name": world.roles[name]}
    if world.is_app(name):
        fields = {"permission": "none", "role_name": ""}
    return shown("repository-collaborator-permission", **fields)


@serves("repos/get-branch")
def get_branch(call, branch):
    one([call.world.head(branch)])
    return payloads.branch(call.world, branch)


@serves("git/delete-ref", "write")
def delete_ref(call, ref):
    branch = ref.removeprefix("heads/")
    if branch == ref or not call.world.head(branch):
        return error(422, "Reference does not exist")
    if denial := call.world.denial(call.user, branch, deleting=True):
        return error(422, denial)
    call.world.move(branch, None, call.user)
    return Reply(204)


@serves("repos/get-branch-rules")
def branch_rules(call, branch):
    rules = [
        {"type": rule, "ruleset_source": PATH, "ruleset_id": call.world.rulesets.index(ruleset) + 1}
        for ruleset in call.world.rulesets_for(branch)
        for rule in ruleset.rules
    ]
    return call.page(rules, dict)


@serves("repos/get-repo-ruleset")
def get_ruleset(call, ruleset_id):
    ruleset = one(call.world.rulesets[int(ruleset_id) - 1 :])
    bypass = "always" if call.world.may_bypass(call.user, ruleset) else "never"
    fields = {"id": int(ruleset_id), "name": ruleset.name, "enforcement": "active"}
    return shown("repository-ruleset", **fields, current_user_can_bypass=bypass)


@serves("repos/list-activities")
def activities(call):
    world, ref = call.world, call.query["ref"]
    branch = ref.removeprefix("refs/heads/")
    moves = call.ordered(world.activity.get((call.repository, branch), []))
    show = partial(payloads.activity, world, f"refs/heads/{branch}")
    return [show(move) for move in moves[: int(call.query.get("per_page", 30))]]


@serves("repos/list-commit-statuses-for-ref")
def statuses(call, ref):
    found = call.world.statuses.get(call.world.head(ref) or ref, [])
    return call.page(found[::-1], partial(payloads.status, call.world))


@serves("repos/get-environment")
def environment(call, environment_name):
    [allowed] = one(
        [[v] for name, v in call.world.environments.items() if name == environment_name]
    )
    is_custom = allowed != "protected"
    policy = allowed and {"protected_branches": not is_custom, "custom_branch_policies": is_custom}
    return shown("environment", name=environment_name, deployment_branch_policy=policy)


@serves("repos/list-deployment-branch-policies")
def branch_policies(call, environment_name):
    patterns = [{"name": name} for name in call.world.environments[environment_name]]
    return {"total_count": len(patterns), "branch_policies": patterns}


# Pull requests and issues


@serves("pulls/list")
def list_requests(call):
    found = [
        request
        for request in call.world.requests.values()
        if call.has_state(request)
        and call.keeps(head=f"{request.home.split('/')[0]}:{request.source}", base=request.target)
    ]
    show = partial(payloads.request, call.world, schema="pull-request-simple")
    return call.page(call.ordered(found), show)


@serves("pulls/get")
def get_request(call, pull_number):
    return payloads.request(call.world, one([call.world.requests.get(int(pull_number))]))


@serves("pulls/create", "write")
def create_request(call):
    world, source, target = call.world, call.body["head"], call.body["base"]
    if not (world.head(source) and world.head(target)):
        return invalid("head", "no such branch")
    same = (source, target, "opened", "")
    if any((r.source, r.target, r.state, r.fork) == same for r in world.requests.values()):
        return invalid("head", f"A pull request already exists for group:{source}.")
    request = world.add_request(call.user, call.title(), source, target, body=call.text())
    return Reply(201, payloads.request(world, request))


def _update(call, issue):
    title, body = call.title(issue.title), call.text() if "body" in call.body else issue.body
    issue.title, issue.body, issue.updated_at = title, body, int(call.world.now)
    issue.edits += "title" in call.body or "body" in call.body
    if "state" in call.body:
        issue.state = {"open": "opened", "closed": "closed"}[call.body["state"]]
    return issue


@serves("pulls/update", "write")
def update_request(call, pull_number):
    request = one([call.world.requests.get(int(pull_number))])
    return payloads.request(call.world, _update(call, request))


@serves("issues/list-for-repo")
def list_issues(call):
    world = call.world
    everything = [issue for _, issue in sorted((world.issues | world.requests).items())]
    own = [issue for issue in everything if call.keeps(creator=world.login(issue.author))]
    found = list(filter(call.has_state, own))
    return call.page(call.ordered(found), partial(payloads.issue, world))


@serves("issues/create")
def create_issue(call):
    if not call.world.has_issues:
        return error(410, "Issues are disabled for this repo")
    issue = call.world.open_issue(call.title(), call.text(), call.user)
    return Reply(201, payloads.issue(call.world, issue))


@serves("issues/update", "triage")
def update_issue(call, issue_number):
    return payloads.issue(call.world, _update(call, call.issue(issue_number)))


@serves("issues/list-events")
def events(call, issue_number):
    return call.page(call.issue(issue_number).events, partial(payloads.event, call.world))


@serves("issues/list-comments")
def comments(call, issue_number):
    since = datetime.fromisoformat(call.query.get("since", "1970-01-01T00:00:00Z")).timestamp()
    found = [note for note in call.issue(issue_number).notes if note.updated_at >= since]
    return call.page(found, partial(payloads.comment, call.world))


@serves("issues/create-comment")
def create_comment(call, issue_number):
    world, issue = call.world, call.issue(issue_number)
    if len(issue.notes) >= world.MAX_COMMENTS:
        return error(403, "Commenting is disabled on issues with more than 2500 comments")
    return Reply(201, payloads.comment(world, world.add_comment(issue, call.text(), call.user)))


@serves("issues/remove-label", "triage")
def remove_label(call, issue_number, name):
    issue = call.issue(issue_number)
    issue.labels.remove(one(label for label in issue.labels if label.lower() == name.lower()))
    call.world.record(issue, "unlabeled", call.user, name)
    return [payloads.label(label) for label in issue.labels]


# Actions


@serves("actions/list-repo-workflows")
def workflows(call):
    def show(path):
        is_off = path.removeprefix(actions.FOLDER) in call.world.disabled_workflows
        return shown("workflow", path=path, state="disabled_manually" if is_off else "active")

    paths = sorted(call.world.repo.files(call.world.head()))
    return call.page([path for path in paths if path.startswith(actions.FOLDER)], show, "workflows")


@serves("actions/create-workflow-dispatch", "write")
def dispatch(call, workflow_id):
    world, file = call.world, call.workflow_file(workflow_id)
    branch, inputs = call.body["ref"].removeprefix("refs/heads/"), call.body.get("inputs", {})
    if not (sha := world.head(branch)):
        return error(422, f"No ref found for: {branch}")
    if file in world.disabled_workflows:
        return error(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    try:
        run = world.start_pipeline(branch, sha, call.user, "workflow_dispatch", file, **inputs)
    except ValueError as refusal:
        return error(422, str(refusal))
    run.appears_at += world.run_delay
    same = [other for other in world.pipelines[:-1] if (other.sha, other.ref) == (sha, branch)]
    run.is_needless = any(not other.was_missed for other in same)
    return Reply(204)


@serves("actions/list-workflow-runs-for-repo")
@serves("actions/list-workflow-runs")
def list_runs(call, workflow_id=None):
    file, sha = workflow_id and call.workflow_file(workflow_id), call.query.get("head_sha")
    branch, event = call.query.get("branch"), call.query.get("event")
    found = [
        run
        for run in reversed(call.world.pipelines)
        if sha in (None, run.sha) and branch in (None, run.ref)
        if file in (None, run.file) and event in (None, run.source)
    ]
    for run in found:
        run.was_missed = not run.has_appeared
    listed = [run for run in found if run.has_appeared][:1000]
    return call.page(listed, partial(payloads.run, call.world), "workflow_runs")


@serves("actions/get-workflow-run")
def get_run(call, run_id):
    return payloads.run(call.world, call.run(run_id))


@serves("actions/list-jobs-for-workflow-run")
def list_jobs(call, run_id):
    run = call.run(run_id)
    jobs = run.everything if call.query.get("filter") == "all" else run.latest
    show = partial(payloads.job, call.world, run)
    return call.page([job for job in jobs if job.id], show, "jobs")


@serves("actions/get-job-for-workflow-run")
def get_job(call, job_id):
    pairs = ((run, job) for run in reversed(call.world.pipelines) for job in run.everything)
    return payloads.job(call.world, *one(pair for pair in pairs if pair[1].id == int(job_id)))


@serves("actions/re-run-workflow-failed-jobs", "write")
def rerun_failed(call, run_id):
    if (run := call.run(run_id)).status == "running":
        return error(403, "This workflow is already running")
    if run.status == "success" or run.attempt > 50:
        return error(403, "This workflow run cannot be retried")
    run.rerun_failed()
    return Reply(201, {})


@serves("actions/cancel-workflow-run", "write")
def cancel(call, run_id):
    if (run := call.run(run_id)).status != "running":
        return error(409, "Cannot cancel a workflow run that is completed.")
    run.cancel()
    return Reply(202, {})


@serves("actions/list-workflow-run-artifacts")
def artifacts(call, run_id):
    found = [upload for upload in call.run(run_id).uploads if call.keeps(name=upload.name)]
    return call.page(call.ordered(found), payloads.artifact, "artifacts")


def find_upload(world, number):
    uploads = (upload for run in reversed(world.pipelines) for upload in run.uploads)
    return one(upload for upload in uploads if upload.id == int(number))


@serves("actions/download-artifact")
def download(call, artifact_id, archive_format):
    if find_upload(call.world, artifact_id).expired or archive_format != "zip":
        return error(410, "Artifact has expired")
    signed = f"{call.world.storage_url}/{artifact_id}.zip?sig=signed-{artifact_id}"
    return Reply(302, None, {"Location": signed})


@serves("actions/list-self-hosted-runners-for-repo", "admin")
def runners(call):
    numbered = list(enumerate(call.world.runners, 1))
    return call.page(numbered, lambda pair: payloads.runner(*pair), "runners")


@serves("actions/get-fork-pr-contributor-approval-permissions-repository", "admin")
def fork_approval(call):
    return {"approval_policy": call.world.fork_approval}
