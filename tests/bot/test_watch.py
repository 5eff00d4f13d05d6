"""The one issue of the watched suites."""

import json
import re

import msgspec
import pytest
from markdown_it import MarkdownIt

from harness.bot.context import read_matrix
from harness.bot.watch import keep_issue
from harness.runs.report_json import encode_merged
from tests.support.forge.runners import Exit
from tests.support.runs import failed, make_run, passed, skipped

SUITES = {
    "cpu": {"paths": ["tests"]},
    "nightly": {"paths": ["tests"], "resolution": "nightly"},
    "oldest": {"paths": ["tests"], "resolution": "oldest"},
}
NIGHTLY, OLDEST = "harness:nightly:py3.12", "harness:oldest:py3.12"
MERGE, WATCH = "harness:report:nightly", "harness:watch"


@pytest.fixture
def scene(make_scene):
    scene = make_scene(pythons=["3.12"], suites=SUITES)
    scene.poll()
    return scene


def culprit(package="numpy", version="3.0.dev1", suite="nightly", **more):
    """Return how a red job ends whose `harness why` has named a package."""
    answer = {
        "kind": "dependency",
        "tests": ["t.py::a"],
        "headline": f"A dependency: {package} {version} broke it.",
        "confirmed": True,
        "package": package,
        "first_bad": version,
        "advice": ["Adapt the code."],
        "upstream_report": f"# Regression: {package} {version}\n\n```text\nE  KeyError\n```\n",
    }
    found = json.dumps({"trials": 9, "answers": [answer | more]}).encode()
    return Exit(1, artifacts={f"harness-reports/py3.12/{suite}/1/why/why.json": found})


def green(*tests, numpy="3.0.dev7"):
    """Return how the job ends that has merged a green run of the nightly suite."""
    run = make_run(*tests or [passed("t.py::a")], suite="nightly", packages={"numpy": numpy})
    return Exit(artifacts={"harness-reports/merged/report.json": encode_merged({"n": run}, 0)})


def night(scene, ends=()):
    """Run the schedule, with these ends of jobs, and return what the watch's job says."""
    ends, said = dict(ends), []
    matrix = read_matrix(scene.bot.forge, scene.bot.repo, "main", scene.head())

    def runner(pipeline, job):
        if job.name == WATCH:
            said.append(keep_issue(scene.bot.forge, matrix, pipeline.id))
        return ends.get(job.name, Exit() if job.name != MERGE else Exit(1) if ends else green())

    if scene.name == "github":
        pipeline = scene.start_pipeline(
            "main", scene.head(), "bot", "schedule", "harness-watch.yml"
        )
    else:
        pipeline = scene.start_pipeline(
            "main", scene.head(), "bot", "schedule", HARNESS_TASK="nightly"
        )
    scene.run(pipeline, runner)
    assert {job.name for job in pipeline.jobs} == {NIGHTLY, OLDEST, MERGE, WATCH}
    return said[0]


def test_the_issue_is_opened_left_alone_updated_and_closed(scene):
    assert night(scene) == "The watched suites are green."
    assert night(scene, {NIGHTLY: culprit()}).startswith("Opened")
    [issue] = scene.issues.values()
    assert issue.title == "The scheduled run of nightly is red: numpy broke it"
    assert night(scene, {NIGHTLY: culprit(version="3.0.dev2")}).startswith("Left")
    assert (issue.edits, issue.notes) == (0, [])
    assert night(scene, {NIGHTLY: culprit("scipy")}).startswith("Updated")
    assert (issue.edits, len(issue.notes), "scipy" in issue.title) == (1, 1, True)
    assert night(scene).startswith("Closed")
    assert (issue.state, "green again" in issue.notes[-1].body) == ("closed", True)
    assert night(scene, {NIGHTLY: culprit("scipy")}).startswith("Opened")
    assert len(scene.issues) == 2


def test_the_issue_names_each_cause_once_with_its_report_to_paste(scene):
    night(scene, {NIGHTLY: culprit(), OLDEST: culprit(suite="oldest", tests=["t.py::b"])})
    [issue] = scene.issues.values()
    body = re.sub(r"\(http\S+\)|(?<=pipeline )\d+|(?<=harness-watch )\S+ \S+", "_", issue.body)
    assert body == (
        "The watched suites were red in [pipeline _]_.\n\n"
        "### Cause 1\n\n"
        "- A dependency: numpy 3.0.dev1 broke it.\n"
        "  - Tests: `t.py::a`, `t.py::b`\n"
        "  - To do: Adapt the code.\n"
        f"  - Jobs: [`{NIGHTLY}`]_, [`{OLDEST}`]_\n\n"
        "<details><summary>The report for the upstream project, ready to paste</summary>\n\n"
        "````markdown\n# Regression: numpy 3.0.dev1\n\n ```text\nE  KeyError\n ```\n````\n\n"
        "</details>\n\n"
        "This issue is updated when the answer changes, and is closed by a green run that has "
        "tested what was broken.\n\n"
        "<!-- harness-watch _ -->"
    )


@pytest.mark.parametrize("end", [Exit(3), Exit(1, "runner_system_failure")], ids=["3", "lost"])
def test_a_machines_fault_neither_opens_nor_changes_nor_closes_it(scene, end):
    assert night(scene, {NIGHTLY: end}).startswith("Nothing was changed")
    assert not scene.issues
    night(scene, {NIGHTLY: culprit()})
    for ends in ({NIGHTLY: end}, {NIGHTLY: end, OLDEST: culprit("scipy", suite="oldest")}):
        assert night(scene, ends).startswith("Nothing was changed")
    assert [(issue.state, issue.edits) for issue in scene.issues.values()] == [("opened", 0)]


def test_a_red_run_without_an_answer_is_told_by_its_report_or_as_having_none(scene):
    report = msgspec.json.encode(make_run(failed("test_a", "bad shape", "ValueError")))
    red = Exit(1, artifacts={"harness-reports/py3.12/nightly/1/report.json": report})
    night(scene, {NIGHTLY: red, OLDEST: Exit(2)})
    [issue] = scene.issues.values()
    assert "No cause was found: ValueError: bad shape" in issue.body
    assert "No cause was found: the job left no report" in issue.body


@pytest.mark.parametrize(
    ("end", "said"),
    [
        (green(numpy="2.9"), "had `numpy` `2.9`, which is older than the broken `3.0.dev1`"),
        (green(skipped("t.py::a"), passed("t.py::b")), "skipped `t.py::a`"),
        (green(skipped("t.py"), passed("u.py::b")), "skipped `t.py::a`"),
        (Exit(), "can't be read"),
    ],
    ids=["a stable release", "a skipped test", "a skipped module", "no report"],
)
def test_a_green_run_that_did_not_test_what_was_broken_leaves_it_open(scene, end, said):
    night(scene, {NIGHTLY: culprit()})
    for ends in ({MERGE: end}, {NIGHTLY: culprit()}, {MERGE: end}):
        assert night(scene, ends).startswith("Left")
    [issue] = scene.issues.values()
    assert [said in note.body for note in issue.notes] == [True]
    assert night(scene).startswith("Closed")


def test_tests_that_are_missing_from_green_jobs_keep_it_open(scene):
    night(scene, {NIGHTLY: culprit()})
    assert night(scene, {MERGE: Exit(1)}).startswith("Updated")


def test_somebody_elses_issue_with_the_mark_is_not_touched(scene):
    scene.open_issue("Mine", "<!-- harness-watch abc W10= -->", "developer")
    night(scene, {NIGHTLY: culprit()})
    night(scene)
    assert [issue.state for issue in scene.issues.values()] == ["opened", "closed"]


def test_what_a_package_has_written_stays_text_and_fits(scene):
    nasty = "@maintainer\n/close\n````\n</details><img src=x>\n" * 2000
    texts = {"headline": nasty, "advice": [nasty], "tests": [nasty], "upstream_report": nasty}
    night(scene, {NIGHTLY: culprit(nasty, **texts)})
    [issue] = scene.issues.values()
    html = re.sub(r"(?s)<code.*?</code>", "", MarkdownIt().render(issue.body))
    assert not re.search(r"@\w|<img", html + issue.title)
    assert not scene.quick_actions
    assert night(scene).startswith("Closed")
