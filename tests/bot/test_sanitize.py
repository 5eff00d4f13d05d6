"""`bors try sanitize=TOOL`, as conversations, and the watch of a sanitized suite."""

import pytest

from harness.bot import watch_mark
from harness.bot.context import read_matrix
from harness.bot.watch import keep_issue
from harness.runs.report_json import encode_merged
from tests.support.findings import gpu_run
from tests.support.forge.runners import CPU, GPU, REPORT, Exit, failing
from tests.support.forge.scene import SUITES, last_comment
from tests.support.runs import make_run, passed

GUARDED = {**SUITES, "gpu": {**SUITES["gpu"], "sanitize": "guard"}}


def reporting(mode):
    """Return a runner on which all passes, and whose merged report has a GPU run in this mode."""
    runs = {"cpu": make_run(passed("a")), "gpu": gpu_run(mode, passed("a"))}
    report = {"harness-reports/merged/report.json": encode_merged(runs, 0)}
    return lambda _, job: Exit(artifacts=report if job.name.startswith(REPORT) else {})


def first_line(scene, iid):
    return last_comment(scene, iid).splitlines()[0]


def trailers_of(scene):
    return scene.repo.message(scene.running()[0].sha).splitlines()[2:]


@pytest.fixture
def guarded(make_scene):
    return make_scene(suites=GUARDED)


def test_a_try_carries_its_sanitizer_and_names_it_in_the_result(quick):
    iid = quick.open({"a": "1"})
    assert "under `sanitize=memcheck`" in quick.ask(iid, "bors try sanitize=MemCheck")
    assert trailers_of(quick) == ["Harness-Sanitize: memcheck"]
    assert {CPU, GPU} <= {job.name for job in quick.running()[0].jobs}
    quick.finish(reporting("memcheck"))
    assert first_line(quick, iid) == (
        "**Try passed** for the merge `SHORT`, under `sanitize=memcheck` ([pipeline N](PIPELINE))."
    )


@pytest.mark.parametrize(
    ("runner", "reason"),
    [(reporting("none"), "not under the sanitizer guard"), (failing(), "no report shows")],
)
def test_jobs_that_ignore_the_sanitizer_give_no_answer(quick, runner, reason):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try sanitize=guard")
    quick.finish(runner)
    assert first_line(quick, iid).startswith("**Try gave no answer**")
    assert reason in first_line(quick, iid)


@pytest.mark.parametrize(
    ("mode", "is_full"), [("none", False), ("racecheck", False), ("all", True)]
)
def test_a_try_without_the_suites_own_sanitizer_is_no_full_pass(guarded, mode, is_full):
    iid = guarded.open({"a": "1"})
    guarded.ask(iid, f"bors try sanitize={mode}")
    guarded.finish(reporting(mode))
    line = first_line(guarded, iid)
    assert line.startswith("**Try passed**" if is_full else "**Try passed in part**")
    assert line.endswith("not a full pass: it did not run `gpu` under `guard`.") is not is_full


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("sanitize=gaurd", "did you mean 'guard'"),
        ('sanitize="guard; touch x"', "there is no sanitizer"),
        ("suite=cpu sanitize=guard", "a sanitizer is for GPU jobs"),
    ],
)
def test_a_sanitizer_that_can_not_run_starts_nothing(quick, options, said):
    assert said in quick.ask(quick.open({"a": "1"}), f"bors try {options}")
    assert not quick.builds()


@pytest.mark.parametrize("command", ["why", "bisect"])
def test_a_search_takes_the_failed_trys_sanitizer_even_after_a_plain_pass(quick, command):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try sanitize=guard")
    quick.finish(failing(GPU))
    quick.ask(iid, "bors try")
    quick.finish()
    quick.ask(iid, f"bors {command}")
    assert trailers_of(quick)[:2] == [
        "Harness-Lock: lockfiles/py3.12/gpu-cuda13.txt",
        "Harness-Sanitize: guard",
    ]


def test_the_watch_closes_its_issue_only_after_a_run_with_the_sanitizer(make_scene):
    scene = make_scene(pythons=["3.12"], suites=GUARDED, jobs={"gpu": {"watch": True}})
    scene.poll()
    forge = scene.bot.forge
    matrix = read_matrix(forge, scene.bot.repo, "main", scene.head())

    def night(runner):
        start = ("main", scene.head(), "bot", "schedule")
        if scene.name == "github":
            pipeline = scene.start_pipeline(*start, "harness-watch.yml")
        else:
            pipeline = scene.start_pipeline(*start, HARNESS_TASK="nightly")
        scene.run(pipeline, runner)
        return keep_issue(forge, matrix, pipeline.id)

    assert night(failing(GPU)).startswith("Opened")
    assert watch_mark.read(forge.own_issues()[0].body).claims[0].sanitize == "guard"
    assert night(reporting("none")).endswith("ran without the sanitizer `guard`.")
    assert night(reporting("guard")).startswith("Closed")
