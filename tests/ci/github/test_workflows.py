"""What holds for the generated workflows, whatever the settings."""

import re
import shutil
import subprocess

import pytest

from harness.base.errors import InputError
from harness.ci import names
from tests.ci.github.events import SUITES, configure, dispatch, pull_request, push, schedule
from tests.ci.github.stand_ins import STAND_INS
from tests.support.github.actions import load
from tests.support.github.expressions import Scope, holds, interpolate
from tests.support.project import Sandbox

X86, ARM = "x86_64-manylinux_2_28", "aarch64-manylinux_2_28"
ODD_NAMES = ["a.b", "a_b", "A+B", "1st", "größe", "report", "wake", "x" * 60]
CONFIGS = {
    "plain": {},
    "full": {
        "pythons": ["3.12", "3.14t"],
        "suites": {name: {**suite, "platform": [X86, ARM]} for name, suite in SUITES.items()},
        "install": "git+https://example.org/harness@$HARNESS_REF",
        "image": "python:{python}",
        "token": "HARNESS_TOKEN",
        "workflows": ["lint.yml"],
        "why": 600,
        "schedules": {"bump": "0 5 * * 1"},
        "jobs": {
            "cpu": {"shards": 2, "pythons": ["3.12"], "wheel": "uv build --python {python}"},
            "gpu": {"shards": 3, "pythons": ["3.12"], "wheel": "uv build", "watch": True},
            "nightly": {"pythons": ["3.14t"], "platforms": [X86], "tags": ["big-{arch}"]},
        },
    },
    "odd": {"suites": dict.fromkeys(ODD_NAMES, SUITES["cpu"]), "bot_workflow": False},
    "statuses": {"statuses": ["ci/mirror"], "trigger": "@merge-bot"},
}
READS = {"contents": "read"}


@pytest.fixture(scope="module")
def files_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("projects")
    return {name: configure(Sandbox(root / name), **keys) for name, keys in CONFIGS.items()}


@pytest.fixture(params=CONFIGS)
def files(files_of, request):
    return files_of[request.param]


def workflows(files):
    return [load(text) for path, text in files.items() if "/harness" in path]


def jobs(files):
    return [job for one in workflows(files) for job in one["jobs"].values()]


def steps(files):
    return [step for job in jobs(files) for step in job.get("steps", ())]


def actions(job):
    return [step["uses"].partition("@")[0] for step in job.get("steps", ()) if "uses" in step]


def test_no_script_holds_an_expression(files):
    scripts = [step["run"] for step in steps(files) if "run" in step]
    assert scripts
    assert [script for script in scripts if "${{" in script] == []


def test_every_action_is_pinned_to_a_known_commit_and_names_its_release(files):
    used = re.findall(r"(?m) uses: (?!\./)(\S+)(.*)$", "".join(files.values()))
    assert used
    for action, comment in used:
        assert action in STAND_INS
        assert re.fullmatch(r"  # v\d+\.\d+\.\d+", comment)


def test_no_workflow_has_rights_of_its_own_or_listens_to_pull_request_target(files):
    assert {str(one["permissions"]) for one in workflows(files)} == {"{}"}
    assert "pull_request_target" not in "".join(files.values())


def test_no_checkout_keeps_its_token_or_takes_another_commit(files):
    inputs = [one["with"] for one in steps(files) if "/checkout@" in one.get("uses", "")]
    assert {one["persist-credentials"] for one in inputs} == {False}
    assert {key for one in inputs for key in one} <= {"persist-credentials", "fetch-depth"}


def test_only_the_jobs_that_talk_to_github_may_write(files_of):
    def rights(config):
        found = {job["name"]: job["permissions"] for job in jobs(files_of[config])}
        return {name: granted for name, granted in found.items() if granted != READS}

    assert rights("plain") == {
        "harness:bot": {"actions": "write", "contents": "write", "pull-requests": "write"},
        "harness:propose": {"actions": "read", "contents": "write", "pull-requests": "write"},
        "harness:watch": {"actions": "read", "contents": "read", "issues": "write"},
        "harness:wake": {"actions": "write"},
    }
    assert rights("full") == {"harness:wake": {"actions": "write"}}
    assert rights("statuses") == {
        "harness:bot": {"contents": "write", "pull-requests": "write", "statuses": "read"}
    }


@pytest.mark.parametrize("config", ["plain", "full"])
def test_a_job_with_a_token_restores_and_downloads_nothing(files_of, config):
    has_token = [one for one in jobs(files_of[config]) if re.search(r"secrets|\.token", str(one))]
    assert {job["name"]: actions(job) for job in has_token} == {
        **{f"harness:{name}": ["actions/checkout"] for name in ("bot", "propose", "watch")},
        **{f"harness:{name}": [] for name in ("wake", "release")},
    }


def test_the_bots_own_token_comes_only_from_its_environment(files_of):
    with_secret = [job for job in jobs(files_of["full"]) if "secrets" in str(job)]
    assert [job["environment"] for job in with_secret] == ["harness-bot"] * 3
    tokens = {job["steps"][-1]["env"]["GITHUB_TOKEN"] for job in with_secret}
    assert tokens == {"${{ secrets.HARNESS_TOKEN }}"}


@pytest.mark.parametrize(
    ("event", "saves"),
    [
        (push("main"), True),
        (schedule("23 2 * * *"), True),
        (push("master"), False),
        (schedule("23 4 * * *"), False),
        (schedule("0 5 * * 1"), False),
        (pull_request(branch="main"), False),
        (pull_request("labeled", label="gpu"), False),
        (dispatch("main"), False),
        (dispatch("bors/try/7-1"), False),
        (dispatch("bors/staging/1"), False),
    ],
)
def test_only_the_default_branch_saves_caches_and_never_with_new_releases(files_of, event, saves):
    started = event.workflows(files_of["full"])
    assert started
    saving = [
        job
        for workflow in started
        for job in workflow.jobs
        for step in job.spec["steps"]
        if "/cache/save@" in step.get("uses", "")
        and holds(step["if"], Scope(workflow.contexts(job)))
    ]
    assert bool(saving) == saves


def test_only_the_runs_of_one_request_cancel_each_other(files_of):
    def group(event):
        [run] = event.workflows(files_of["plain"])
        return interpolate(run.document["concurrency"]["group"], Scope(run.context))

    assert group(pull_request()) == group(pull_request("synchronize"))
    assert group(pull_request()) != f"harness-{pull_request().ref}"  # a called workflow's usual one
    events = [pull_request(), *(pull_request("labeled", label=one) for one in ("gpu", "bug"))]
    events += [push("main"), dispatch("bors/staging/1")] * 2
    assert len(set(map(group, events))) == len(events)


@pytest.mark.parametrize("config", ["full", "odd"])
def test_the_bot_can_tell_each_upload_from_the_name_of_its_job(files_of, config):
    [workflow] = dispatch("bors/staging/1").workflows(files_of[config])
    uploading = [job for job in workflow.jobs if "actions/upload-artifact" in actions(job.spec)]
    for job in uploading:
        folder = names.folder_of(job.name)
        assert workflow.uploads(job) == [(names.archive_name(folder), folder)]
    together = [workflow.uploads(job)[0] for job in uploading if not job.name.endswith(":bisect")]
    assert len(dict(together)) == len(together) > 8


def test_suites_with_odd_names_each_get_a_job(files_of):
    expected = {"harness:report", *(f"harness:{name}:py3.12" for name in ODD_NAMES)}
    assert pull_request().jobs(files_of["odd"]) == expected


def test_each_job_gets_the_runner_and_the_container_of_its_lock(files_of):
    found = {
        job["name"].split()[0].removeprefix("harness:"): (job["runs-on"], job.get("container"))
        for job in jobs(files_of["full"])
        if "steps" in job
    }
    image, with_gpus = {"image": "python:3.12"}, {"image": "python:3.12", "options": "--gpus all"}
    assert found["cpu:py3.12"] == (["ubuntu-latest"], image)
    assert found[f"cpu-{ARM}:py3.12"] == (["ubuntu-24.04-arm"], image)
    assert found["gpu-cuda12:py3.12"] == (["self-hosted", "gpu"], with_gpus)
    assert found[f"gpu-cuda12-{ARM}:py3.12"] == (["self-hosted", "gpu", "ARM64"], with_gpus)
    assert found[f"gpu-cuda12-{ARM}:py3.12:wheel"] == (["ubuntu-24.04-arm"], image)
    assert found["nightly:py3.14t"] == (["big-x86_64"], {"image": "python:3.14"})
    assert found["wake"] == (["ubuntu-latest"], None)


@pytest.mark.parametrize(
    "text",
    [
        "echo 'a: b' # c",
        "cat <<END\n  \njobs:\n\tend \nEND",
        "echo größe\n'on':\n- *a",
        "echo " + "word " * 400 + "\t.",
    ],
    ids=["comment", "blanks", "keys", "long"],
)
def test_a_users_shell_line_reaches_each_script_as_it_was_written(project, text):
    files = configure(project, {"cpu": SUITES["cpu"]}, setup=[text])
    assert {f"\n{text}\n" in step["run"] for step in steps(files) if step["name"] == "Run"} == {
        True
    }


def test_a_users_words_stay_text_where_yaml_would_read_something_else(project):
    files = configure(project, runs_on=["no", "1.10", "a: b"], default_branch="1.0")
    build = load(files[".github/workflows/harness.yml"])
    assert build["on"]["push"]["branches"] == ["1.0"]
    assert build["jobs"]["report"]["runs-on"] == ["no", "1.10", "a: b"]


@pytest.mark.parametrize(
    "keys",
    [
        {"setup": ["echo ${{ github.head_ref }}"]},
        {"install": "./${{ github.head_ref }}.whl"},
        {"jobs": {"cpu": {"wheel": "make ${{ github.head_ref }}"}}},
        {"jobs": {"cpu": {"flags": ["${{ github.head_ref }}"]}}},
    ],
)
def test_an_expression_that_would_reach_a_script_is_refused(project, keys):
    with pytest.raises(InputError, match="would put an expression"):
        configure(project, **keys)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "helpers"),
    [(["actionlint"], ["shellcheck"]), (["zizmor", "--offline", "--strict-collection", "."], [])],
    ids=["actionlint", "zizmor"],
)
def test_the_linters_find_nothing(project, files, command, helpers):
    if absent := [name for name in [command[0], *helpers] if not shutil.which(name)]:
        pytest.skip(f"{absent[0]} is not installed")
    for path, text in files.items():
        project.write(path, text)
    project.git("init", "-q")
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
