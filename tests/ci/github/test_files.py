"""`harness ci` and `--check`, for a project on GitHub."""

import pytest

from tests.ci.github.events import OWN_WORKFLOW, SUITES, configure

BUILD, BOT, GPU, WATCH, BUMP = (
    f".github/workflows/harness{part}.yml" for part in ("", "-bot", "-gpu", "-watch", "-bump")
)
LABELS, GITLAB = ".github/actionlint.yaml", ".gitlab/harness.yml"
ONLY_CPU = {"cpu": SUITES["cpu"]}


@pytest.fixture
def ci(cli, home):
    return lambda *args: cli("ci", *args)


def written(project):
    paths = (path for path in project.root.glob(".git*/**/*") if path.is_file())
    return {path.relative_to(project.root).as_posix(): path.read_text() for path in paths}


def test_the_workflows_are_written_once_and_nothing_for_gitlab(project, ci):
    files = configure(project)
    assert ci().out.splitlines() == [
        f"Wrote {one}" for one in (BOT, BUILD, GPU, WATCH, BUMP, LABELS)
    ]
    assert written(project) == files
    assert not (project.root / ".gitlab-ci.yml").exists()
    for again in (ci(), ci("--check")):
        assert (again.code, again.out) == (0, ".github/workflows is up to date\n")


def test_check_names_a_file_that_is_missing_or_out_of_step_and_writes_nothing(project, ci):
    configure(project, ONLY_CPU)
    missing = ci("--check")
    assert (missing.code, missing.err) == (2, f"error: {BOT} does not exist\n  fix: harness ci\n")
    assert written(project) == {}
    ci()
    before = written(project)
    configure(project, ONLY_CPU, jobs={"cpu": {"shards": 2}})
    stale = ci("--check")
    assert (stale.code, stale.err.splitlines()[0]) == (
        2,
        f"error: {BUILD} is out of step with harness.yaml",
    )
    assert written(project) == before
    assert ci().out == f"Wrote {BUILD}\n"


def test_files_that_are_no_longer_needed_are_deleted_and_the_users_own_stay(project, ci):
    configure(project)
    ci()
    project.write(own := ".github/workflows/harness-docs.yml", OWN_WORKFLOW)
    configure(project, ONLY_CPU)
    assert ci("--check").code == 2
    deleted = [line for line in ci().out.splitlines() if line.startswith("Deleted")]
    assert deleted == [f"Deleted {one}" for one in (LABELS, GPU, WATCH)]
    assert set(written(project)) == {BUILD, BOT, BUMP, own}


def test_a_users_file_under_one_of_our_names_is_not_overwritten(project, ci):
    configure(project)
    project.write(BUILD, OWN_WORKFLOW)
    refused = ci()
    message = f"error: {BUILD} was not written by `harness ci`\n  fix: rename it or delete it\n"
    assert (refused.code, refused.err) == (2, message)
    assert written(project) == {BUILD: OWN_WORKFLOW}


@pytest.mark.parametrize("name", [LABELS, ".github/actionlint.yml"])
def test_a_users_settings_for_actionlint_are_left_alone(project, ci, name):
    configure(project)
    project.write(name, "paths: {}\n")
    assert (ci().code, ci("--check").code) == (0, 0)
    settings = {path: text for path, text in written(project).items() if "actionlint" in path}
    assert settings == {name: "paths: {}\n"}


def test_both_forges_get_their_files_and_one_source_of_the_harness_serves_both(project, ci):
    suites = "pythons: ['3.12']\nsuites: {cpu: {paths: [tests]}}\n"
    project.write("harness.yaml", suites + "github: {}\ngitlab: {install: ./one.whl}\n")
    assert (ci().code, ci("--check").code) == (0, 0)
    assert {path for path, text in written(project).items() if "./one.whl" in text} == {
        BUILD,
        BOT,
        BUMP,
        GITLAB,
    }

    project.write(
        "harness.yaml", suites + "github: {statuses: [ci]}\ngitlab: {install: ./one.whl}\n"
    )
    ci()
    assert set(written(project)) == {BOT, GITLAB}

    project.write("harness.yaml", suites + "gitlab: {install: ./one.whl}\n")
    assert ci("--check").code == 2
    ci()
    assert set(written(project)) == {GITLAB}


def test_a_bot_that_runs_elsewhere_gets_no_workflow(project, ci):
    configure(project, ONLY_CPU, bot_workflow=False)
    ci()
    assert set(written(project)) == {BUILD, BUMP}
    configure(project, ONLY_CPU, bot_workflow=False, statuses=["ci"], install=None)
    assert (ci().code, written(project)) == (0, {})


def test_a_section_that_does_not_say_where_the_harness_is_gets_a_fix(project, ci):
    configure(project)
    project.write("harness.yaml", project.read("harness.yaml").replace("install:", "image:"))
    refused = ci()
    assert (refused.code, "add 'github: {install: " in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "does not exist"),
        ("on: push  # workflow_call\n", "can't be called"),
        ("on: {workflow_call: {secrets: {a: {required: true}}}}", "requires an input or a secret"),
        ("on: workflow_call\npermissions: read-all\n", "asks for more than 'contents: read'"),
        (
            "on: [workflow_call]\njobs: {a: {permissions: {contents: read, issues: read}}}\n",
            "asks for more than 'contents: read'",
        ),
    ],
)
def test_a_workflow_of_the_users_that_github_could_not_call_is_refused(project, ci, text, cause):
    configure(project, workflows=["lint.yml"])
    path = ".github/workflows/lint.yml"
    if text:
        project.write(path, text)
    refused = ci()
    message = f"error: harness.yaml: github.workflows names {path}, which {cause}"
    assert (refused.code, refused.err.splitlines()[0]) == (2, message)
    project.write(path, OWN_WORKFLOW)
    assert ci().code == 0


def test_a_required_job_that_no_build_has_is_refused_and_an_absent_wheel_is_named(project, ci):
    project.write(".github/workflows/lint.yml", OWN_WORKFLOW)
    configure(project, workflows=["lint.yml"], required=["lint"])
    assert "no job of a build matches" in ci().err
    configure(project, workflows=["lint.yml"], required=["lint / *", "*ruff"])
    done = ci()
    assert (done.code, "./harness.whl, which does not exist" in done.err) == (0, True)
