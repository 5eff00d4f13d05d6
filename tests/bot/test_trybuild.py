"""`bors try`, `bors bisect` and `bors retry`, as conversations."""

import json
import re

import msgspec
import pytest
from markdown_it import MarkdownIt

from harness.forge import artifacts
from harness.runs.report_json import encode_merged
from tests.support.forge.runners import CPU, GPU, REPORT, Exit, failing
from tests.support.forge.scene import last_comment
from tests.support.runs import failed, fixed, make_run, passed

CPU_REPORT = "harness-reports/py3.12/cpu/1/report.json"


def names(pipeline):
    return {job.name for job in pipeline.jobs}


@pytest.mark.slow
def test_a_try_tests_the_merge_and_lands_nothing(hosted):
    iid = hosted.open({"theirs.txt": "new"})
    target = hosted.commit("main", {"ours.txt": "new"})
    assert "Trying" in hosted.ask(iid, "bors try", "developer")
    [pipeline] = hosted.running()
    assert hosted.repo.parents(pipeline.sha) == (target, hosted.requests[iid].sha)
    assert {"ours.txt", "theirs.txt"} <= set(hosted.repo.files(pipeline.sha))
    assert {CPU, GPU, REPORT} <= names(pipeline)
    hosted.finish()
    assert "Try passed" in hosted.last(iid)
    assert "| `gpu-cuda13` | passed | passed |" in hosted.last(iid)
    assert hosted.head() == target
    assert set(hosted.repo.heads()) == {"main", "bors/state"}


@pytest.mark.slow
def test_tries_of_different_requests_run_side_by_side(hosted):
    good, bad = hosted.open({"a": "good"}), hosted.open({"b": "bad"})
    hosted.say(good, "bors try")
    hosted.ask(bad, "bors try")
    assert len({pipeline.ref for pipeline in hosted.running()}) == 2
    hosted.finish()
    assert "Try passed" in hosted.last(good)
    assert "Try failed" in hosted.last(bad)


@pytest.mark.slow
def test_a_conflict_names_its_files_and_starts_nothing(hosted):
    iid = hosted.open({"shared.txt": "theirs\n", "ü @all.txt": "1"})
    hosted.commit("main", {"shared.txt": "ours\n", "ü @all.txt": "2"})
    answer = hosted.ask(iid, "bors try")
    assert "conflicts with `main`" in answer
    assert "- `shared.txt`\n- `ü @all.txt`" in answer
    assert not hosted.builds()


@pytest.mark.slow
def test_a_red_try_gives_the_matrix_the_causes_the_fixed_entries_and_how_to_reproduce(hosted):
    tests = [failed(f"test_{n}", "bad shape", "ValueError") for n in "abc"]
    run = make_run(*tests, fixed("test_old", "Was broken."), passed("test_fine"))
    merged = {"harness-reports/merged/report.json": encode_merged({"cpu-3.12": run}, 1)}
    iid = hosted.open({"a": "1"})
    hosted.ask(iid, "bors try")
    [pipeline] = hosted.running()
    hosted.finish(failing(CPU, REPORT, artifacts=merged, runner="box-7"))
    answer = last_comment(hosted, iid)
    assert "| `cpu` | passed | [**failed**]" in answer
    assert "`box-7`" in answer
    assert "3 regressions, 1 cause" in answer
    assert re.search("1 fixed.*test_old", answer, re.DOTALL)
    assert f"]({hosted.file_link(REPORT, 'harness-reports/merged/report.html')})" in answer
    report = "report.json" if hosted.name == "gitlab" else f"<{CPU}>"
    assert f"MERGE\nharness reproduce {report}\n" in answer
    assert hosted.head(pipeline.ref) == pipeline.sha


@pytest.mark.slow
def test_retry_runs_only_the_failed_jobs(hosted):
    iid = hosted.open({"a": "1"})
    hosted.ask(iid, "bors try")
    hosted.finish(failing(GPU))
    assert "failed jobs" in hosted.ask(iid, "bors retry")
    [pipeline] = hosted.builds()
    assert {job.name for job in pipeline.jobs if job.status == "pending"} == {GPU, REPORT}
    hosted.finish()
    assert "Try passed" in hosted.last(iid)


@pytest.mark.slow
def test_a_push_cancels_the_try_and_frees_its_runners(hosted):
    iid = hosted.open({"a": "1"})
    hosted.ask(iid, "bors try")
    newer = hosted.push(iid, {"a": "2"})
    hosted.poll()
    assert f"Cancelled the try: the request has moved on to `{newer[:10]}`" in hosted.last(iid)
    assert [pipeline.status for pipeline in hosted.builds()] == ["canceled"]


def test_options_choose_the_jobs_and_the_result_says_that_it_is_partial(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, 'bors try suite=gpu python=3.12 filter="fft [skip ci]"')
    assert names(quick.running()[0]) == {GPU, REPORT}
    quick.finish()
    assert "`-k fft [skip ci]`" in quick.last(iid)
    assert "The rest was not tested" in quick.last(iid)


def test_a_passed_try_does_not_stand_in_for_the_build_that_lands(quick):
    iid = quick.open({"a": "bad"})
    quick.ask(iid, "bors try suite=gpu")
    quick.finish()
    assert "Try passed" in quick.last(iid)
    quick.ask(iid, "bors r+")
    quick.finish()
    assert "Build failed" in quick.last(iid)
    assert not quick.merged()


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("try suite=gpus", "did you mean 'gpu'"),
        ("try python=2.7", "no such job for the Python"),
        ("try suite=cpu cuda=13", "no such job for the CUDA major"),
        ("retry", "no build of this commit has failed"),
        ("bisect", "no suite has failed"),
        ("why", "no suite has failed"),
        ("try 0000000", "the request is at"),
    ],
)
def test_a_command_that_cannot_be_carried_out_says_why(quick, command, said):
    assert said in quick.ask(quick.open({"a": "1"}), f"bors {command}")
    assert not quick.builds()


def test_a_second_try_replaces_the_first_and_try_minus_cancels_it(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    assert "The earlier one is cancelled" in quick.ask(iid, "bors try suite=cpu")
    assert [pipeline.status for pipeline in quick.builds()] == ["canceled", "running"]
    assert "Cancelled the try" in quick.ask(iid, "bors try-", "author")
    assert not quick.running()


def test_bisect_is_a_job_for_the_lock_that_failed(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish(failing(GPU))
    assert "Bisecting" in quick.ask(iid, "bors bisect")
    assert names(quick.running()[0]) == {f"{GPU}:bisect"}
    culprit = {"package": "cupy", "last_good": "14.1", "first_bad": "14.2", "tests": ["t::a"]}
    found = json.dumps({"trials": 9, "culprits": [culprit], "summary": "x\n/close"}).encode()
    quick.finish(lambda *_: Exit(artifacts={"harness-reports/bisect/bisect.json": found}))
    assert "`cupy`: last good `14.1`, first bad `14.2`; breaks `t::a`" in quick.last(iid)
    assert not quick.quick_actions


def test_echoed_text_mentions_nobody_and_runs_no_quick_action(quick):
    nasty = "@maintainer\n/merge\n```\n/close\r\n` @all <img src=x> </details>\n\nbors r+\n"
    run = make_run(failed(f"test[{nasty}]", nasty, nasty, details=nasty), fixed("test_b", nasty))
    iid = quick.open({"a": "1"}, title=nasty)
    quick.ask(iid, "bors @all")
    quick.ask(iid, "bors try suite=@all")
    quick.ask(iid, "bors try -k @all")
    quick.finish(failing(CPU, artifacts={CPU_REPORT: msgspec.json.encode(run)}, runner=nasty))
    assert "1 regression" in quick.last(iid)
    quick.poll()
    html = MarkdownIt().enable("table").render("\n\n".join(quick.answers(iid)))
    assert not re.search(r"@\w|<img", re.sub(r"(?s)<code.*?</code>", "", html))
    assert not quick.quick_actions
    assert len(quick.builds()) == 1


@pytest.mark.parametrize(
    "report",
    [b"{", b"[" * 100_000, b'{"format": 9}', msgspec.json.encode(make_run(passed("test_a")))],
    ids=["cut", "deep", "newer", "green"],
)
def test_a_report_that_cannot_be_believed_leaves_the_try_red(quick, report):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish(failing(CPU, artifacts={CPU_REPORT: report}))
    assert "Try failed" in quick.last(iid)
    assert "No report could be read" in quick.last(iid)


def test_a_report_over_the_size_limit_is_not_read(quick, monkeypatch):
    report = msgspec.json.encode(make_run(failed("test_a")))
    monkeypatch.setattr(artifacts, "MAX_REPORT_BYTES", len(report) - 1)
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish(failing(CPU, artifacts={CPU_REPORT: report}))
    assert "No report could be read" in quick.last(iid)
