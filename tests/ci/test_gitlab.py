"""The jobs as they are generated for GitLab."""

import os
import subprocess

import pytest
import yaml

from harness.base.errors import InputError
from harness.ci.gitlab import CI_FILE, JOBS_FILE, matrix_of, render_jobs
from harness.cli import call
from harness.config import load_project
from harness.forge.pipelines import Ending, fetch_and_judge
from tests.support.gitlab.ci import Exit, as_a_runner_would
from tests.support.gitlab.scene import CPU, GPU, REPORT, in_memory, parse_project, project_files
from tests.support.project import PYTHON, REPO


def jobs_for(branch, source="push", message="Change", files=None, **variables):
    gitlab = in_memory(files or project_files(pythons=["3.12"]))
    sha = gitlab.repo.commit(gitlab.head(), {}, message)
    pipeline = gitlab.start_pipeline(branch, sha, "bot", source, **variables)
    return {job.name for job in pipeline.jobs} if pipeline else set()


def test_gpu_jobs_run_on_try_and_staging_branches_only():
    assert jobs_for("bors/try/1-1") == jobs_for("bors/staging/1") == {CPU, GPU, REPORT}
    assert jobs_for("bors/try/1-1", "merge_request_event") == jobs_for("main") == {CPU, REPORT}
    assert jobs_for("topic") == jobs_for("bors/bump") == jobs_for("main", "schedule") == set()


def test_a_trailer_narrows_a_try_and_never_a_staging_build():
    message = "Try\n\nHarness-Lock: lockfiles/py3.12/cpu.txt"
    assert jobs_for("bors/try/1-1", message=message) == {CPU, REPORT}
    assert jobs_for("bors/staging/1", message=message) == {CPU, GPU, REPORT}


def test_schedules_run_the_bump_or_the_bot_and_only_those_get_the_token():
    bump = jobs_for("main", "schedule", HARNESS_TASK="bump")
    assert bump == {"harness:bump", "harness:propose"}
    assert jobs_for("main", "schedule", HARNESS_TASK="bot") == {"harness:bot"}
    jobs = yaml.safe_load(project_files()[JOBS_FILE])
    assert {name for name in jobs if "environment" in jobs[name]} == {
        "harness:propose",
        "harness:bot",
    }


def test_a_schedule_can_be_named_without_a_variable():
    def jobs(description):
        return jobs_for("main", "schedule", CI_PIPELINE_SCHEDULE_DESCRIPTION=description)

    assert jobs("harness bot") == {"harness:bot"}
    assert jobs("harness bump") == {"harness:bump", "harness:propose"}
    assert jobs("nightly") == set()


def test_exit_code_3_survives_the_runners_shell_in_every_job(tmp_path):
    for name, code in (("harness", 3), ("uv", 0)):
        (tmp_path / name).write_text(f"#!/bin/sh\nexit {code}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    jobs = yaml.safe_load(project_files(pythons=["3.12"])[JOBS_FILE])
    before = jobs.pop(".harness")["before_script"]
    scripts = [[*before, *job["script"]] for job in jobs.values()]
    _, template = yaml.safe_load_all((REPO / "templates/suite.yml").read_text().replace("$[[", ""))
    scripts += [job["script"] for job in template.values()]
    for script in scripts:
        assert subprocess.run(as_a_runner_would(script), cwd=tmp_path, env=env).returncode == 3


def test_settings_choose_shards_runners_and_locks():
    gpu = {"pythons": ["3.12"], "shards": 3, "tags": ["cuda{cuda}"], "image": "own:{python}"}
    jobs = yaml.safe_load(project_files(jobs={"gpu": gpu})[JOBS_FILE])
    assert "harness:gpu-cuda13:py3.11" not in jobs
    assert [jobs[GPU][key] for key in ("parallel", "tags", "image")] == [3, ["cuda13"], "own:3.12"]
    assert jobs[GPU]["cache"]["key"]["files"] == ["lockfiles/py3.12/gpu-cuda13.txt"]
    assert jobs[GPU]["cache"]["paths"] == [".harness/cache/harness"]
    assert jobs[CPU]["artifacts"]["when"] == "always"
    assert jobs[".harness"]["retry"] == {"max": 2, "exit_codes": [3]}


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("{}", "where CI jobs get harness"),
        ("{install: gpu-regression-harness}", "stranger's package"),
        ("{install: 'git+https://me:hunter22@host/x'}", "holds a credential"),
        ("{install: ., jobs: {cpus: {}}}", "unknown suite 'cpus'"),
        ("{install: ., jobs: {cpu: {pythons: [3.10]}}}", "unknown Python '3.10'"),
        ("{install: ., jobs: {cpu: {shards: 0}}}", "harness.yaml:3: 'shards' is 0"),
        ("{install: ., why: -1}", "harness.yaml:3: 'why' is -1"),
        ("{install: ., jobs: {cpu: {why: -5}}}", "harness.yaml:3: 'why' is -5"),
        ("{install: ., try-role: guest}", "can't be 'guest'"),
        ("{install: ., trigger: two words}", "not one word"),
    ],
)
def test_a_wrong_gitlab_section_is_explained(section, said):
    with pytest.raises(InputError, match=said):
        render_jobs(
            parse_project(f"pythons: [3.12]\nsuites: {{cpu: {{paths: [t]}}}}\ngitlab: {section}")
        )


def test_check_fails_until_the_jobs_are_in_step_with_the_config(here, capsys):
    assert call(["ci", "--check"]) == 2
    assert not (here.root / JOBS_FILE).exists()
    assert call(["ci"]) == call(["ci", "--check"]) == 0
    here.write("harness.yaml", project_files(pythons=["3.12", "3.13"])["harness.yaml"])
    assert call(["ci", "--check"]) == 2
    assert "out of step" in capsys.readouterr().err
    assert call(["ci"]) == call(["ci", "--check"]) == 0
    assert "harness:cpu:py3.13" in here.read(JOBS_FILE)


def test_files_of_the_users_own_are_never_overwritten(here, capsys):
    here.write(CI_FILE, f"# {JOBS_FILE}\nmine: {{script: [make]}}\n")
    assert call(["ci"]) == 0
    assert f"- local: {JOBS_FILE}" in capsys.readouterr().out
    assert call(["ci", "--check"]) == 2
    here.write(JOBS_FILE, "mine: {}\n")
    assert call(["ci"]) == 2
    assert "mine" in here.read(CI_FILE)
    assert "mine" in here.read(JOBS_FILE)


def test_this_projects_own_pipeline_is_in_step_and_has_every_job_that_it_requires():
    project, files = load_project(REPO), {n: (REPO / n).read_text() for n in (CI_FILE, JOBS_FILE)}
    assert files[JOBS_FILE] == render_jobs(project), "run `harness ci`"
    gitlab = in_memory(files)
    gitlab.run(gitlab.start_pipeline("bors/staging/1", gitlab.head(), "bot"), lambda *_: Exit())
    forge = gitlab.bot.forge
    pipeline = forge.pipeline(gitlab.pipelines[0].id)
    required = matrix_of(project).required_jobs()
    assert fetch_and_judge(forge, pipeline, required).ending is Ending.PASSED


@pytest.mark.slow
def test_the_github_example_writes_a_job_summary(project, tmp_path):
    workflow = yaml.safe_load((REPO / "docs/examples/github-actions.yml").read_text())
    steps = [step.get("run", "") for step in workflow["jobs"]["cpu"]["steps"]]
    run, report = (step for step in steps if step.startswith("harness "))
    project.add_test("def test_one(): assert 1 == 2")
    summary = tmp_path / "summary.md"
    for step, more in ((run, ["--use-installed"]), (report, [])):
        filled = step.replace('"$PYTHON"', PYTHON).replace('"$GITHUB_STEP_SUMMARY"', str(summary))
        assert project.harness(*filled.split()[1:], *more).code == 1
    assert "test_one" in summary.read_text()
