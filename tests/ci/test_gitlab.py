"""The jobs as they are generated for GitLab."""

import math
import os
import re
import subprocess

import pytest
import yaml

from harness.base.errors import InputError
from harness.ci import names
from harness.ci.gitlab import (
    CI_FILE,
    JOBS_FILE,
    NO_GPU_LOCKS,
    current_pipeline,
    matrix_of,
    render_jobs,
    time_left,
)
from harness.ci.jobs import WATCHING
from harness.cli import call
from harness.config import load_project
from harness.forge.pipelines import Ending, fetch_and_judge
from tests.support.forge.runners import CPU, GPU, REPORT, Exit, failing
from tests.support.gitlab import ci
from tests.support.gitlab.ci import as_a_runner_would
from tests.support.gitlab.scene import in_memory, parse_project, project_files
from tests.support.project import REPO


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


def run_script(folder, job, exits, **variables):
    """Run a job's shell lines, with programs that do nothing but exit as `exits` says."""
    for name, code in {"uv": 0, "harness": 0, **exits}.items():
        (folder / name).write_text(f"#!/bin/sh\nexit {code}\n")
        (folder / name).chmod(0o755)
    lines = [*job.get("before_script", []), *job["script"]]
    env = {"PATH": f"{folder}:{os.environ['PATH']}", **job["variables"], **variables}
    command = as_a_runner_would(lines)
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def specs(**settings):
    return ci.specs(ci.read_config(project_files(pythons=["3.12"], **settings), {}))


def template_job():
    text = (REPO / "templates/suite.yml").read_text()
    inputs = {"suite": "cpu", "python": "3.12", "cuda": ""}
    _, jobs = yaml.safe_load_all(
        re.sub(r"\$\[\[ inputs\.(\w+) ]]", lambda found: inputs.get(found[1], "x"), text)
    )
    return jobs[CPU]


def exit_files(folder):
    found = folder.rglob(names.EXIT_FILE)
    return {str(file.parent.relative_to(folder)): file.read_text() for file in found}


@pytest.mark.parametrize("exits", [{"harness": 3}, {"uv": 1}], ids=["command", "set-up"])
def test_exit_code_3_survives_the_runners_shell_and_is_left_where_the_bot_looks(tmp_path, exits):
    for number, (name, job) in enumerate([*specs().items(), (CPU, template_job())]):
        (folder := tmp_path / str(number)).mkdir()
        assert run_script(folder, job, exits).returncode == 3
        out = names.folder_of(name)
        assert exit_files(folder) == ({out: "3\n"} if out else {})


def test_each_shard_leaves_its_own_exit_code_and_a_green_one_leaves_none(tmp_path):
    job = specs(jobs={"cpu": {"shards": 3}})[CPU]
    for shard, code in enumerate([1, 0, 4], 1):
        ended = run_script(tmp_path, job, {"harness": code}, CI_NODE_INDEX=str(shard))
        assert ended.returncode == code
    expected = {names.folder_of(f"{CPU} 1/3"): "1\n", names.folder_of(f"{CPU} 3/3"): "4\n"}
    assert exit_files(tmp_path) == expected


def test_the_exit_code_survives_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / names.REPORTS_FOLDER).touch()
    assert run_script(tmp_path, specs()[CPU], {"harness": 3}).returncode == 3


@pytest.mark.parametrize(("policy", "is_shared"), [("push", False), ("pull-push", True)])
def test_only_a_job_that_may_read_caches_uses_the_runners_own(tmp_path, policy, is_shared):
    job = {**specs()[GPU], "script": ['echo "$UV_CACHE_DIR"']}
    ended = run_script(tmp_path, job, {}, UV_CACHE_DIR="/uv-cache", HARNESS_CACHE_POLICY=policy)
    folder = ended.stdout.splitlines()[-1]
    assert folder == ("/uv-cache" if is_shared else f"{tmp_path}/.harness/cold/uv")


@pytest.mark.parametrize(
    ("is_container", "slot", "is_mounted", "warns"),
    [
        ("true", 1, False, True),
        ("true", 1, True, False),
        ("true", 0, False, False),
        ("", 1, False, False),
    ],
)
def test_a_gpu_job_beside_others_warns_if_its_container_lacks_the_gpu_locks(
    tmp_path, is_container, slot, is_mounted, warns
):
    job, warning = specs()[GPU], f"warning: {NO_GPU_LOCKS}"
    variables = {"CI_DISPOSABLE_ENVIRONMENT": is_container, "CI_CONCURRENT_ID": str(slot)}
    variables["HARNESS_GPU_LOCK_DIR"] = str(tmp_path if is_mounted else tmp_path / "absent")
    ended = run_script(tmp_path, job, {}, **variables)
    assert (ended.returncode, warning in ended.stdout) == (0, warns)
    assert warning not in "".join(job["script"])  # The runner logs the lines themselves too.


def test_every_job_has_a_time_limit():
    jobs = specs(timeout=7200, jobs={"gpu": {"timeout": 901}})
    limits = [jobs[name]["timeout"] for name in (CPU, GPU, REPORT)]
    assert limits == ["120 minutes", "16 minutes", "30 minutes"]
    assert all("timeout" in job for job in [*jobs.values(), template_job()])


def test_outside_a_job_there_is_no_pipeline_and_no_time_limit(monkeypatch):
    for name in ("GITLAB_CI", "CI_JOB_TIMEOUT", "CI_PIPELINE_ID"):
        monkeypatch.delenv(name, raising=False)
    assert (current_pipeline(), time_left()) == (None, math.inf)
    monkeypatch.setenv("CI_PIPELINE_ID", "12")
    assert current_pipeline() == 12


def test_a_suite_waits_for_its_wheel_and_is_not_blamed_for_the_wheels_machine():
    wheel = f"{GPU}:wheel"
    gitlab = in_memory(project_files(pythons=["3.12"], jobs={"gpu": {"wheel": "uv build"}}))
    gitlab.approve({"a": "1"})
    gitlab.poll()
    [pipeline] = gitlab.running()
    assert pipeline.sources(pipeline.job(GPU)) == [pipeline.job(wheel)]
    gitlab.run(pipeline, failing(wheel, code=3))
    assert pipeline.job(GPU).status == "skipped"
    gitlab.drain()
    assert gitlab.merged() == [1]


WATCHED = {"cpu": {"paths": ["tests"]}, "old": {"paths": ["tests"], "resolution": "oldest"}}
OLD = "harness:old:py3.12"


def test_the_watch_runs_last_even_after_a_red_report_and_only_its_jobs_are_watching():
    gitlab = in_memory(project_files(pythons=["3.12"], suites=WATCHED))
    pipeline = gitlab.schedule("harness nightly")
    gitlab.run(pipeline, failing(OLD, names.NIGHTLY_REPORT_JOB))
    assert [(job.name, job.status) for job in pipeline.jobs] == [
        (OLD, "failed"),
        (names.NIGHTLY_REPORT_JOB, "failed"),
        (names.WATCH_JOB, "success"),
    ]
    assert list(pipeline.job(names.WATCH_JOB).needs) == [names.NIGHTLY_REPORT_JOB]
    assert pipeline.job(OLD).variables.items() >= {(WATCHING, "1"), ("GIT_DEPTH", "0")}
    pushed = gitlab.start_pipeline("main", gitlab.head(), "bot").job(OLD)
    assert not pushed.variables.keys() & {WATCHING, "GIT_DEPTH"}


def test_a_job_with_the_token_gets_nothing_from_the_jobs_before_it():
    files = project_files(pythons=["3.12"], suites=WATCHED)
    files[CI_FILE] += "own: {stage: build, script: [make]}\n"
    gitlab = in_memory(files)
    pipelines = [gitlab.schedule(f"harness {task}") for task in ("nightly", "bump", "bot")]
    sources = {
        job.name: pipeline.sources(job)
        for pipeline in pipelines
        for job in pipeline.jobs
        if "environment" in job.spec
    }
    assert sources == {names.WATCH_JOB: [], names.PROPOSE_JOB: [], names.BOT_JOB: []}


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
