"""The commands that talk to a forge without being the bot, over HTTP."""

import json
import shutil

import msgspec
import pytest

from harness.cli import call
from harness.runs.report_json import encode_merged
from tests.support.forge.runners import CPU, REPORT, Exit, failing
from tests.support.runs import failed, make_run, passed

pytestmark = pytest.mark.slow

LOCKS = [f"lockfiles/py3.{n}/{name}.txt" for n in (11, 12) for name in ("cpu", "gpu-cuda13")]


@pytest.fixture
def harness(hosted, project, monkeypatch, capsys):
    """Give a function that calls a command in a clone, and returns its exit code and its output."""
    hosted.commit("main", {**dict.fromkeys(LOCKS, "a==1\n"), "lockfiles/holds.yaml": "old\n"})
    shutil.rmtree(project.root)
    project.root.mkdir()
    project.git("clone", "-q", hosted.repo.folder.as_uri(), ".")
    monkeypatch.chdir(project.root)
    for name, value in hosted.environ().items():
        monkeypatch.setenv(name, value)
    return lambda *args: (call(args), "".join(capsys.readouterr()))


def test_the_check_changes_nothing_and_names_a_token_that_is_refused(hosted, harness, monkeypatch):
    before = hosted.repo.heads()
    hosted.calls.clear()
    output = harness("bot", "--check")[1]
    assert "ok       rights      it can fetch and push\n" in output
    assert {line.split()[1] for line in output.splitlines()} >= {"token", "protection", "runners"}
    assert {one for one in hosted.calls if not one.startswith("GET")} <= {"POST /api/graphql"}
    assert hosted.repo.heads() == before
    monkeypatch.setenv(f"{hosted.name.upper()}_TOKEN", "an-expired-token")
    code, output = harness("bot", "--check")
    assert (code, output.split()[:2], "an-expired" in output) == (2, ["problem", "token"], False)


def test_the_address_of_a_pipeline_or_a_job_names_its_report(hosted, harness):
    run = make_run(failed("test_a", "bad shape", "ValueError"), passed("test_b"))
    other = make_run(failed("test_c", "no such key", "KeyError"), python="3.11.0")
    uploads = {
        "harness-reports/py3.12/cpu/1/report.json": msgspec.json.encode(run),
        "harness-reports/merged/report.json": encode_merged({"a": run, "b": other}, 1),
    }
    hosted.ask(hosted.open({"a": "1"}), "bors try")
    [pipeline] = hosted.running()
    code, output = harness("report", hosted.pipeline_url(pipeline))
    assert (code, "has not ended" in output) == (2, True)
    hosted.finish(failing(CPU, REPORT, artifacts=uploads))
    code, output = harness("report", hosted.pipeline_url(pipeline), "--out", "merged")
    assert (code, "bad shape" in output, "no such key" in output) == (1, True, True)
    code, output = harness("report", hosted.job_url(pipeline, pipeline.job(CPU)))
    assert (code, "bad shape" in output, "no such key" in output) == (1, True, False)
    for command in ("why", "reproduce"):
        assert (
            "cpu-3.11, cpu-3.12"
            in harness(command, hosted.pipeline_url(pipeline), "--pick", "x")[1]
        )
    code, output = harness("why", hosted.job_url(pipeline, pipeline.job("harness:cpu:py3.11")))
    assert (code, "has no report" in output) == (2, True)


def test_the_proposal_takes_only_the_locks_from_the_bumps_job(hosted, harness, monkeypatch):
    result = json.dumps({"changed": True, "green": True, "summary": "Bump a to 2"})
    files = {"bump.json": result, "bump.md": "a 2", **dict.fromkeys(LOCKS, "a==2\n")}
    files |= {"lockfiles/conftest.py": "steal()", "harness.yaml": "{}"}
    uploads = {f"harness-reports/bump/{name}": text.encode() for name, text in files.items()}
    if hosted.name == "github":
        pipeline = hosted.start_pipeline(
            "main", hosted.head(), "bot", "workflow_dispatch", "harness-bump.yml"
        )
        monkeypatch.setenv("GITHUB_RUN_ID", str(pipeline.id))
    else:
        pipeline = hosted.start_pipeline(
            "main", hosted.head(), "bot", "schedule", HARNESS_TASK="bump"
        )
        monkeypatch.setenv("CI_PIPELINE_ID", str(pipeline.id))
    assert "has not passed" in harness("ci", "propose")[1]
    hosted.run(pipeline, lambda *_: Exit(artifacts=uploads))
    code, output = harness("ci", "propose")
    assert code == 0, output
    [request] = hosted.requests.values()
    before, after = hosted.repo.files(hosted.head()), hosted.repo.files(request.sha)
    assert {name for name, _ in before.items() ^ after.items()} == {*LOCKS, "lockfiles/holds.yaml"}
    assert ("lockfiles/holds.yaml" in after, after[LOCKS[0]]) == (False, "a==2\n")
