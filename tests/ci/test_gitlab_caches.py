"""What tried code leaves in a cache or on a runner must not reach a job whose result is trusted."""

import pytest
import yaml

from harness.ci.gitlab import CI_FILE, INCLUDE, JOBS_FILE
from tests.support.forge.runners import CPU, Exit
from tests.support.gitlab.scene import in_memory, project_files
from tests.support.project import REPO

IN_CACHE, IN_GIT = {"wheel": "planted"}, {".git/hooks/post-checkout": "planted"}
SUITES = {"cpu": {"paths": ["tests"]}, "old": {"paths": ["tests"], "resolution": "oldest"}}
DEFAULT_CACHE = "default: {cache: {key: all, paths: [.venv]}}\n"


def files_with_default_cache(**settings):
    files = project_files(pythons=["3.12"], suites=SUITES, **settings)
    return {**files, CI_FILE: files[CI_FILE] + DEFAULT_CACHE}


def plant(gitlab):
    """Run a try as the bot, in which every job and one of the request's own leave files behind."""
    own = "planter: {script: [make], cache: {key: all, paths: [.venv]}}\n"
    changes = {CI_FILE: gitlab.repo.files(gitlab.head())[CI_FILE] + own}
    sha = gitlab.repo.commit(gitlab.head(), changes, "Try")
    pipeline = gitlab.start_pipeline("bors/try/1-1", sha, "bot")
    gitlab.run(pipeline, lambda *_: Exit(cached=IN_CACHE, left_in_git=IN_GIT))


def inherited(gitlab, branch, source="push", user="bot", **variables):
    """Return what the jobs of a pipeline find after such a try, for those that find anything."""
    plant(gitlab)
    pipeline = gitlab.start_pipeline(branch, gitlab.head(), user, source, **variables)
    gitlab.run(pipeline, lambda *_: Exit())
    assert pipeline.jobs
    return {job.name: job.inherited for job in pipeline.jobs if job.inherited}


def test_the_jobs_of_the_first_release_gave_the_default_branch_what_a_try_had_planted():
    folder = REPO / "tests/released/v1/project"
    files = {
        CI_FILE: f"{INCLUDE}stages: [test, verify]\n",
        JOBS_FILE: (folder / JOBS_FILE).read_text(),
    }
    found = inherited(in_memory(files), "main")
    assert IN_CACHE | IN_GIT in found.values()


@pytest.mark.parametrize("branch", ["main", "bors/staging/1"])
def test_a_landing_and_the_default_branch_find_nothing(branch):
    assert inherited(in_memory(files_with_default_cache()), branch) == {}


@pytest.mark.parametrize("task", ["nightly", "bump", "bot"])
def test_a_schedule_finds_nothing(task):
    gitlab = in_memory(files_with_default_cache())
    assert inherited(gitlab, "main", "schedule", HARNESS_TASK=task) == {}


@pytest.mark.parametrize("branch", ["main", "bors/staging/1"])
def test_this_projects_own_jobs_find_nothing(branch):
    files = {name: (REPO / name).read_text() for name in (CI_FILE, JOBS_FILE)}
    assert inherited(in_memory(files), branch) == {}
    assert inherited(in_memory(files), "bors/try/2-1")["tests"] == IN_CACHE


def test_a_job_whose_rules_the_project_has_replaced_finds_nothing():
    files = files_with_default_cache()
    files[CI_FILE] += f'"{CPU}": {{rules: [when: on_success]}}\n'
    assert inherited(in_memory(files), "main") == {}


def test_the_templates_job_finds_nothing():
    _, jobs = yaml.safe_load_all((REPO / "templates/suite.yml").read_text())
    [job] = jobs.values()
    gitlab = in_memory({CI_FILE: yaml.safe_dump({CPU: {**job, "stage": "test"}})})
    assert inherited(gitlab, "main") == {}
    assert len(gitlab.caches) == 2


@pytest.mark.parametrize(
    ("branch", "source"), [("bors/try/2-1", "push"), ("topic", "merge_request_event")]
)
def test_the_default_branch_fills_the_cache_for_tries_and_requests(branch, source):
    gitlab = in_memory(files_with_default_cache())
    main = gitlab.start_pipeline("main", gitlab.head(), "bot")
    gitlab.run(main, lambda *_: Exit(cached={"wheel": "built"}))
    pipeline = gitlab.start_pipeline(branch, gitlab.head(), "bot", source)
    gitlab.run(pipeline, lambda *_: Exit())
    assert pipeline.job(CPU).inherited == {"wheel": "built"}


def test_a_developers_request_has_a_cache_apart_from_the_bots():
    gitlab = in_memory(files_with_default_cache())
    assert inherited(gitlab, "topic", "merge_request_event", "developer") == {}


def test_a_project_that_trusts_caches_has_warm_landings_and_still_keeps_the_token_apart():
    gitlab = in_memory(files_with_default_cache(trust_caches=True))
    assert inherited(gitlab, "bors/staging/1")[CPU] == IN_CACHE
    assert inherited(gitlab, "main", "schedule", HARNESS_TASK="bot") == {}
    with_token = gitlab.pipelines[-1].jobs[0]
    assert with_token.variables["HARNESS_CACHE_POLICY"] == "push"
