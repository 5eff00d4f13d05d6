"""The workflows' own shell steps, with real bash, uv, git and pytest."""

import json
import os
import re
import site
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.ci.github.events import configure, dispatch, pull_request, push, schedule
from tests.ci.github.runner import Server, run_steps
from tests.support.github.actions import combined
from tests.support.index import wheel_contents, zipped
from tests.support.project import PYTHON, REPO, XDIST_ALONE
from tests.support.runs import make_run, make_shards, passed, write_run

CPU, REPORT = f"harness:cpu:py{PYTHON}", "harness:report"
SHARDS = [f"{CPU} 1/2", f"{CPU} 2/2"]
UPLOAD = f"harness-py{PYTHON}-cpu"
TOOL = "vendor/harness-1.0-py3-none-any.whl"
SUITES = {"cpu": {"paths": ["tests"], "workers": 0}}
INSTALLED = {"cpu": {"shards": 2, "flags": ["--use-installed"]}}

HOSTILE_TESTS = r"""
TEXT = "x\n::add-mask::a\n ::set-output name=b::c\r::warning::d\n##[group]e %0A::notice::f"

def noise():
    for stream in (sys.stdout, sys.stderr):
        print(TEXT, file=stream)

def test_passes():
    noise()

@pytest.mark.parametrize("word", ["a,b::add-mask::c ##[group]d"])
def test_fails(word):
    noise()
    raise ValueError(TEXT)
"""


class Actions:
    """GitHub Actions for one project, whose jobs install the harness of this checkout."""

    def __init__(self, project, folder):
        self.project, self.server = project, Server(project.root, folder)
        # The wheel holds only the command and a path to the code, which saves a minute of fetching.
        folders = [str(REPO), *site.getsitepackages()]
        files = {
            "harness.pth": "\n".join(folders),
            "harness-1.0.dist-info/entry_points.txt": "[console_scripts]\nharness=harness.cli:main",
        }
        project.write(TOOL, "").write_bytes(zipped(wheel_contents("harness", "1.0", files)))
        programs = [Path(sys.executable).parent, Path(find_uv_bin()).parent, os.environ["PATH"]]
        project.env = {"PATH": os.pathsep.join(map(str, programs)), "UV_PYTHON_DOWNLOADS": "never"}

    def commit(self, suites=SUITES, **github):
        self.files = configure(self.project, suites, [PYTHON], **{"install": TOOL, **github})
        self.sha = self.project.commit()

    def start(self, event, **github):
        [self.workflow] = event.workflows(self.files, sha=self.sha, **github)
        self.results = {}
        self.artifacts = self.server.artifacts[self.workflow.context["github"]["run_id"]] = {}

    def run(self, name):
        """Run one job. Those before it that have no result count as skipped."""
        jobs = self.workflow.jobs
        results = {
            job.id: combined(self.results.get(x.name, "skipped") for x in jobs if x.id == job.id)
            for job in jobs
        }
        [job] = [job for job in jobs if job.name == name]
        assert self.workflow.should_run(job, results)
        result = run_steps(self.workflow, job, results, self.server, self.project.environ())
        self.results[name] = result.conclusion
        assert "Traceback (most recent call last)" not in result.log, result.log
        return result

    def pretend(self, name, result, run=None):
        """Give a job a result, and a report to upload, without running it."""
        self.results[name] = result
        if run:
            [job] = [job for job in self.workflow.jobs if job.name == name]
            [(upload, _)] = self.workflow.uploads(job)
            report = write_run(self.server.new_folder("report"), run) / "report.json"
            self.artifacts[upload] = {"report.json": report.read_bytes()}


@pytest.fixture
def actions(project, tmp_path, index):
    made = Actions(project, tmp_path)
    project.env = index.env | project.env
    return made


def report_of(job):
    [files] = job.uploads.values()
    return json.loads(files["report.json"])


@pytest.mark.slow
def test_two_shards_test_one_wheel_in_their_lock_and_the_final_job_is_green(actions, project):
    wheel = "shapes-1.0-py3-none-any.whl"
    project.write(f"built/{wheel}", "").write_bytes(zipped(wheel_contents("shapes", "1.0")))
    project.write("pyproject.toml", "[project]\nname = 'shapes'\nversion = '1.0'\n")
    project.add_test("import shapes\ndef test_a(): assert 'site-packages' in shapes.__file__")
    project.add_test("def test_b(): assert shapes.__version__ == '1.0'")
    jobs = {"cpu": {"shards": 2, "wheel": "cp -R built dist"}}
    actions.commit(jobs=jobs)
    assert project.harness("lock").code == 0
    actions.commit(jobs=jobs)
    actions.start(push("main"))

    built = actions.run(f"{CPU}:wheel")
    assert [list(files) for files in built.uploads.values()] == [[wheel]], built.log
    shards = [actions.run(name) for name in SHARDS]
    for shard in shards:
        assert shard.conclusion == "success", shard.log
        assert len(report_of(shard)["tests"]) == 1
    assert set(shards[0].uploads[f"{UPLOAD}-1"]) == {"report.json", "junit.xml", "report.html"}
    # The second shard has started from the cache of the first, and so has no need to save one.
    assert [shard.steps["Save the cache"] for shard in shards] == ["success", "skipped"]
    [cache] = actions.server.caches
    assert (cache.folder / ".harness/cache/uv").is_dir()

    final = actions.run(REPORT)
    assert (final.conclusion, final.commands) == ("success", []), final.log
    assert "2 pass" in final.summary
    assert "report.md" in final.uploads["harness-merged"]


@pytest.mark.slow
def test_a_red_test_is_marked_on_its_line_and_nothing_that_it_prints_is_obeyed(actions, project):
    project.env |= XDIST_ALONE
    project.add_test(HOSTILE_TESTS)
    line = project.read("tests/test_it.py").splitlines().index("    raise ValueError(TEXT)") + 1
    setup = ["echo '::warning::on stdout'", "echo '::warning::on stderr' >&2"]
    actions.commit(jobs=INSTALLED, setup=setup)
    actions.start(pull_request())

    shards = sorted((actions.run(name) for name in SHARDS), key=lambda shard: shard.conclusion)
    assert [(one.conclusion, one.commands) for one in shards] == [("failure", []), ("success", [])]
    assert "##[group]" in shards[0].log
    assert [files.get("exit-code") for one in shards for files in one.uploads.values()] == [
        b"1\n",
        None,
    ]
    assert actions.server.caches == []

    final = actions.run(REPORT)
    assert final.conclusion == "failure"
    assert "1 regression" in final.summary
    [mark] = final.commands
    title = "tests/test_it.py::test_fails[a,b::add-mask::c ##[group]d]"
    place = {"file": "tests/test_it.py", "line": str(line), "title": title}
    assert (mark.name, mark.properties) == ("error", place)
    assert "ValueError" in mark.data


@pytest.mark.slow
def test_the_final_job_names_a_shard_whose_runner_was_lost(actions):
    actions.commit(jobs=INSTALLED)
    actions.start(pull_request())
    first, _ = make_shards(2, passed("test_a"), passed("test_b"), python=f"{PYTHON}.0")
    actions.pretend(SHARDS[0], "success", first)
    actions.pretend(SHARDS[1], "failure")
    final = actions.run(REPORT)
    assert final.steps["Run"] == "failure"
    [mark] = final.commands
    assert (mark.name, "shard 2" in mark.data) == ("error", True), mark


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "result"),
    [(CPU, "cancelled"), ("lint / ruff", "failure"), ("lint / ruff", "abandoned")],
)
def test_the_final_job_fails_with_a_job_although_the_reports_are_green(actions, name, result):
    actions.commit(workflows=["lint.yml"])
    actions.start(pull_request())
    actions.pretend(CPU, "success", make_run(passed("test_a"), python=f"{PYTHON}.0"))
    actions.pretend(name, result)
    final = actions.run(REPORT)
    assert (final.steps["Run"], final.conclusion) == ("success", "failure"), final.log
    assert "A job of this run failed, or did not run." in final.summary


@pytest.mark.slow
def test_a_build_of_the_bots_fails_if_a_workflow_of_the_projects_skipped_itself(actions):
    actions.commit(workflows=["lint.yml"])
    actions.start(dispatch("main"))
    actions.pretend(CPU, "success", make_run(passed("test_a"), python=f"{PYTHON}.0"))
    actions.pretend("lint / ruff", "skipped")
    assert actions.run(REPORT).steps["Fail with the jobs"] == "failure"


@pytest.mark.slow
def test_a_report_that_cannot_be_read_fails_the_final_job_and_issues_no_command(actions):
    actions.commit()
    actions.start(pull_request())
    actions.pretend(CPU, "success")
    actions.artifacts[f"{UPLOAD}-1"] = {"##[warning]a/report.json": b"{"}
    final = actions.run(REPORT)
    assert "##[warning]a" in final.log
    assert [name for name, one in final.steps.items() if one == "failure"] == ["Run"], final.log
    assert (final.commands, final.uploads) == ([], {"harness-merged": {"exit-code": b"2\n"}})


@pytest.mark.slow
def test_a_gpu_job_on_a_machine_without_a_gpu_leaves_exit_code_3(actions, project):
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    suites = {"gpu": {"paths": ["tests"], "cuda": {12: []}}}
    project.add_test("def test_a(): pass")
    actions.commit(suites, jobs={"gpu": {"flags": ["--use-installed"]}})
    actions.start(dispatch("bors/try/7-1"))
    job = actions.run(f"harness:gpu-cuda12:py{PYTHON}")
    [files] = job.uploads.values()
    assert (job.conclusion, files["exit-code"]) == ("failure", b"3\n"), job.log
    assert "GPU" in job.log


@pytest.mark.slow
def test_a_failed_install_leaves_exit_code_3_in_a_shard_and_in_the_final_job(actions):
    actions.commit(install="vendor/absent-1.0-py3-none-any.whl", jobs=INSTALLED)
    actions.start(pull_request())
    assert actions.run(SHARDS[1]).uploads == {f"{UPLOAD}-2": {"exit-code": b"3\n"}}
    final = actions.run(REPORT)
    assert final.uploads == {"harness-merged": {"exit-code": b"3\n"}}
    assert [name for name, one in final.steps.items() if one == "failure"] == ["Run"], final.log


@pytest.mark.slow
def test_a_try_reads_the_kernels_of_the_default_branch_and_leaves_none_behind(actions):
    kernel = ".harness/cache/harness/kernel"
    show_and_replace = f'echo "[$(cat {kernel})]"; echo "$GITHUB_EVENT_NAME" > {kernel}; exit'
    actions.commit(None, setup=["mkdir -p .harness/cache/harness", show_and_replace])
    gpu = f"harness:gpu-cuda12:py{PYTHON}"

    def cached_for(event):
        actions.start(event)
        actions.pretend("harness:release", "success")
        return re.search(r"\[(\w*)\]", actions.run(gpu).log)[1]

    fill, label = (
        replace(schedule("23 2 * * *"), file="harness-gpu.yml"),
        pull_request("labeled", label="gpu"),
    )
    a_try = dispatch("bors/try/7-1")
    seen = [cached_for(event) for event in (a_try, a_try, fill, a_try, a_try, label, label)]
    assert seen == ["", "", "", *["schedule"] * 4]
    assert [entry.ref for entry in actions.server.caches] == ["refs/heads/main"]


class _Api(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.calls.append((self.command, self.path, self.headers["Authorization"], body))
        status, answer = self.server.answer
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def api():
    with HTTPServer(("127.0.0.1", 0), _Api) as server:
        server.calls, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_the_label_counts_only_from_someone_who_may_try(actions, api):
    def is_released(permission, role, status=200):
        api.answer = status, {"permission": permission, "role_name": role}
        actions.start(pull_request("labeled", label="gpu"), api_url=api.url)
        return actions.run("harness:release").conclusion == "success"

    actions.commit(suites=None)
    assert is_released("write", "write")
    path = "/repos/acme/shapes/collaborators/maria/permission"
    assert api.calls == [("GET", path, "Bearer FAKETOKEN", b"")]
    assert is_released("write", "A custom role")
    assert not is_released("read", "triage")
    assert not is_released("read", "Label admin")
    assert not is_released("admin", "admin", status=403)

    actions.commit(suites=None, try_role="maintain")
    assert is_released("write", "maintain")
    assert not is_released("write", "write")


@pytest.mark.slow
@pytest.mark.parametrize("status", [200, 403])
def test_the_last_job_of_a_build_wakes_the_bot_and_never_fails_the_build(actions, api, status):
    api.answer = status, {}
    actions.commit()
    actions.start(dispatch("bors/staging/1"), api_url=api.url)
    job = actions.run("harness:wake")
    path = "/repos/acme/shapes/actions/workflows/harness-bot.yml/dispatches"
    assert api.calls == [("POST", path, "Bearer FAKETOKEN", b'{"ref": "main"}')]
    assert (job.conclusion, "FAKETOKEN" in job.log) == ("success", False)
