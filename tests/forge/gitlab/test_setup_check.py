"""What `harness bot --check` finds on GitLab."""

import pytest

from harness.ci.gitlab import CI_FILE, INCLUDE, NO_GPU_LOCKS, matrix_of
from harness.forge.values import Grade
from tests.support.forge.runners import GPU, failing
from tests.support.gitlab.scene import in_memory, parse_project, project_files
from tests.support.gitlab.world import OtherProject, Runner, Schedule

TOKEN = {"key": "GITLAB_TOKEN", "value": "x", "protected": True, "environment_scope": "harness-bot"}
NEVER = "{if: '$CI_PIPELINE_SCHEDULE_DESCRIPTION =~ /^harness / || $HARNESS_TASK', when: never}"


def sound(**settings):
    gitlab = in_memory(project_files(**settings))
    gitlab.forks_may_run_here = False
    return gitlab


def check(gitlab):
    matrix = matrix_of(parse_project(gitlab.repo.files(gitlab.head())["harness.yaml"]))
    gitlab.calls.clear()
    found = gitlab.bot.forge.check_setup(gitlab.bot.repo, "main", matrix)
    assert {call.split()[0] for call in gitlab.calls} == {"GET"}
    return found


def faults(gitlab):
    found = [one for one in check(gitlab) if one.grade is not Grade.OK]
    return [f"{one.grade.value} {one.topic}: {one.message}" for one in found]


def test_a_sound_set_up_passes_on_every_topic_and_is_left_as_it_is(gitlab):
    gitlab.forks_may_run_here = False
    assert [(one.grade, one.topic, one.message) for one in check(gitlab)] == [
        (Grade.OK, "token", "the token has the scope api"),
        (Grade.OK, "rights", "bot has the role Maintainer"),
        (Grade.OK, "rights", "bot can read all that the CI file includes"),
        (Grade.OK, "protection", "main is protected, and bot may push to it"),
        (Grade.OK, "protection", "the bot will protect bors/state when it first runs"),
        (Grade.OK, "runners", "runner 1 (cpu) is online for the jobs without tags"),
        (Grade.OK, "runners", "runner 2 (gpu) is online for the jobs tagged gpu"),
    ]
    assert list(gitlab.protected) == ["main"]


@pytest.mark.parametrize(
    ("state", "fault"),
    [
        ({"scopes": ["read_api"]}, "problem token: the token lacks the scope api"),
        ({"expires_at": "2027-01-20"}, "warning token: the token expires on 2027-01-20"),
        ({"variables": [TOKEN]}, "problem token: bot may set pipeline variables"),
        (
            {"variables": [{**TOKEN, "environment_scope": "*"}], "variables_role": "owner"},
            "problem token: the CI variable GITLAB_TOKEN reaches jobs",
        ),
        (
            {"variables": [{**TOKEN, "protected": False}], "variables_role": "owner"},
            "problem token: the CI variable GITLAB_TOKEN reaches jobs",
        ),
        (
            {"variables": [TOKEN], "variables_role": "owner", "protected": {"*": (40, 40)}},
            "problem token: the rule '*' protects build branches",
        ),
        ({"protected": {"main": (0, 40)}}, "problem protection: bot may not push to main"),
        ({"protected": {}}, "warning protection: main is not protected"),
        ({"protected": {"*": (30, 30)}}, "problem protection: the rule '*' lets others"),
        ({"job_tokens_may_push": True}, "problem protection: job tokens may push"),
        ({"forks_may_run_here": True}, "warning protection: a member can run a fork's CI file"),
        (
            {"variables": [{"key": "GIT_STRATEGY", "value": "fetch"}]},
            "warning protection: the CI variable GIT_STRATEGY overrides",
        ),
    ],
)
def test_each_unsafe_setting_is_named(state, fault):
    gitlab = sound()
    vars(gitlab).update(state)
    [found] = faults(gitlab)
    assert found.startswith(fault)


def test_a_state_that_no_rule_protects_is_a_problem():
    gitlab = sound()
    gitlab.commit("bors/state", {"a": "1"}, "developer")
    [found] = faults(gitlab)
    assert found.startswith("problem protection: the branch bors/state is not protected")


def test_trusted_caches_are_a_warning():
    assert faults(sound(trust_caches=True)) == [
        "warning protection: landings and the default branch use caches that tried code can write"
    ]


def test_what_a_developers_token_is_not_told_is_a_warning():
    gitlab = sound()
    gitlab.levels["bot"] = 30
    found = faults(gitlab)
    assert "problem rights: bot is no Maintainer of the project" in found
    assert any(one.startswith("warning runners: the runners could not be checked") for one in found)


@pytest.mark.parametrize(
    ("runner", "fault"),
    [
        (Runner("a", ("gpu",), status="offline"), "problem runners: no runner is online"),
        (Runner("a", ("gpu",), paused=True), "problem runners: no runner is online"),
        (Runner("a", ("cuda",)), "problem runners: no runner is online for the jobs tagged gpu"),
        (Runner("a", ("gpu",), is_protected=True), "problem runners: the runners for the jobs"),
        (Runner("a", ("gpu",), run_untagged=True), "warning runners: runner 2 (a) is for GPU jobs"),
    ],
)
def test_a_gpu_runner_that_does_not_fit_is_named(runner, fault):
    gitlab = sound()
    gitlab.runners[1] = runner
    [found] = faults(gitlab)
    assert found.startswith(fault)


def test_runners_are_matched_with_the_tags_of_the_projects_own_ci_file():
    gitlab = sound(pythons=["3.12"])
    own = "".join(f'"{name}": {{tags: [big]}}\n' for name in (GPU, f"{GPU}:bisect"))
    gitlab.commit("main", {CI_FILE: INCLUDE + own})
    gitlab.runners[1] = Runner("a", ("big",), is_protected=True)
    gitlab.protected["bors/*"] = (40, 0)
    assert faults(gitlab) == []


def test_a_runner_whose_jobs_have_missed_the_gpu_locks_is_named():
    gitlab = sound()
    pipeline = gitlab.start_pipeline("bors/try/1-1", gitlab.head(), "bot")
    gitlab.run(pipeline, failing(GPU, code=0, output=f"warning: {NO_GPU_LOCKS}\n"))
    [found] = faults(gitlab)
    assert "(runner-a) each take its GPUs for their own" in found
    assert found.endswith(f"/jobs/{pipeline.job(GPU).id}")


@pytest.mark.parametrize(
    ("source", "is_as_bot"),
    [
        ("git+http://gitlab-ci-token:$CI_JOB_TOKEN@gitlab.invalid/tools/harness.git@v1", True),
        ("git+https://gitlab-ci-token:${CI_JOB_TOKEN}@$CI_SERVER_HOST/tools/harness", True),
        ("git+http://gitlab.invalid/tools/harness@release/1", True),
        ("git+http://deploy:$DEPLOY_TOKEN@gitlab.invalid/tools/harness", False),
        ("git+https://elsewhere.invalid/tools/harness", False),
    ],
)
def test_a_source_of_harness_that_the_bot_cannot_read_is_a_problem(source, is_as_bot):
    gitlab = sound(install=source)
    gitlab.other_projects["tools/harness"] = OtherProject(("maintainer",))
    problem = "problem rights: bot can't read tools/harness, so no build can install harness"
    assert faults(gitlab) == ([problem] if is_as_bot else [])
    gitlab.other_projects["tools/harness"].members += ("bot",)
    assert faults(gitlab) == []


def test_an_include_that_the_bot_cannot_read_is_a_problem():
    gitlab = sound()
    gitlab.other_projects["tools/ci"] = OtherProject(("maintainer",), {"all.yml": ".a: {}"})
    gitlab.commit("main", {CI_FILE: INCLUDE + "  - {project: tools/ci, file: all.yml}\n"})
    [found] = [one for one in check(gitlab) if one.grade is Grade.PROBLEM]
    assert "`tools/ci` not found or access denied" in found.message
    assert "use a group's access token" in found.fix


@pytest.mark.parametrize(
    ("description", "variables"), [("harness bot", {}), ("Poll", {"HARNESS_TASK": "bot"})]
)
def test_a_job_that_a_schedule_starts_by_the_way_is_named_and_the_fix_stops_it(
    description, variables
):
    gitlab = sound()
    deploy = INCLUDE + "deploy: {script: [make], rules: [%s if: $CI_COMMIT_BRANCH]}\n"
    gitlab.commit("main", {CI_FILE: deploy % ""})
    gitlab.schedule("Our own")
    gitlab.schedule(description, **variables)
    [found] = [one for one in check(gitlab) if one.grade is not Grade.OK]
    assert found.message == f"the schedule '{description}' also starts your jobs: deploy"
    assert found.fix.endswith(NEVER)
    gitlab.commit("main", {CI_FILE: deploy % f"{NEVER},"})
    gitlab.schedules.clear()
    gitlab.schedule(description, **variables)
    assert [job.name for job in gitlab.schedule("Our own").jobs] == ["deploy"]
    assert faults(gitlab) == []


def test_a_watched_suite_needs_a_schedule_and_issues():
    gitlab = sound(jobs={"cpu": {"watch": True}})
    gitlab.has_issues = False
    gitlab.schedules += [Schedule("harness nightly", active=False), Schedule("harness bump")]
    assert faults(gitlab) == [
        "warning rights: the project has no issues, so the watch can't open one",
        "warning schedules: the schedule 'harness bump' has not run yet, "
        "and will start each job whose rules admit it",
        "warning schedules: no schedule runs the watched suites",
    ]
