"""`harness why` inside a job. A script stands in for it, so that it can end in any way."""

import json
import sys
from datetime import UTC, datetime

import pytest
import yaml

from harness.ci import gitlab, trailers, why
from harness.cli import call
from harness.runs import store
from tests.support.forge.runners import CPU, GPU
from tests.support.gitlab.scene import project_files
from tests.support.runs import failed, make_run, write_run

OUT = "harness-reports/py3.12/cpu/1"
#: It leaves a report of its own too, and records its arguments as its answer.
SEARCH = """
import json, os, pathlib, signal, sys
out = pathlib.Path(sys.argv[sys.argv.index("--out") + 1])
out.mkdir(parents=True, exist_ok=True)
for name in ("why.md", "why.json", "report.json"):
    (out / name).write_text(json.dumps(sys.argv[1:]))
"""


@pytest.fixture
def job(here, monkeypatch):
    """Return a function that runs a command of a job, in which `harness run` exits with `code`."""
    monkeypatch.delenv("CI_JOB_STARTED_AT", raising=False)
    monkeypatch.setenv("CI_JOB_TIMEOUT", "1000")

    def run(*command, code=1, ending="", **settings):
        def run_suite(_, name, args):
            run.args = [name, *args]
            write_run(here.root / args[args.index("--out") + 1], make_run(failed("test_a")))
            return code

        here.write("harness.yaml", project_files(pythons=["3.12"], **settings)["harness.yaml"])
        monkeypatch.setattr("harness.cli.ci._call", run_suite)
        monkeypatch.setattr(why, "COMMAND", (sys.executable, "-S", "-c", SEARCH + ending))
        return call(["ci", *(command or ("run", "cpu", "--out", OUT))])

    return run


def kept(here, folder=OUT):
    return sorted(path.name for path in (here.root / folder).rglob("*"))


def search_args(here, folder=f"{OUT}/why"):
    return json.loads(here.read(f"{folder}/why.json"))


@pytest.mark.parametrize("ending", ["", "sys.exit(3)", "sys.exit(4)", "os.kill(os.getpid(), 9)"])
def test_a_red_job_keeps_its_exit_code_and_its_report_however_the_search_ends(here, job, ending):
    assert job(why=600, ending=ending) == 1
    assert kept(here) == ["report.json", "why", "why.json", "why.md"]
    assert json.loads(here.read(f"{OUT}/report.json"))["tests"]
    assert search_args(here)[0] == f"{OUT}/report.json"


def test_a_search_that_cannot_start_leaves_the_job_red_and_no_earlier_answers(
    here, job, monkeypatch, capsys
):
    here.write(f"{OUT}/why/why.json", "{}")
    monkeypatch.setattr(sys, "executable", str(here.root / "absent"))
    assert job(why=600) == 1
    assert kept(here) == ["report.json"]
    assert "`harness why` gave no answer" in capsys.readouterr().err


@pytest.mark.slow
def test_a_search_that_never_ends_is_killed(job, monkeypatch, capsys):
    monkeypatch.setattr(why, "GRACE", 0.01)
    deaf = "signal.signal(signal.SIGTERM, signal.SIG_IGN); signal.pause()"
    assert job(why=1, ending=deaf) == 1
    assert "over its budget" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        (1, {}),
        (1, {"why": 600, "jobs": {"cpu": {"why": 0}}}),
        (1, {"jobs": {"gpu": {"why": 600}}}),
        *((code, {"why": 600}) for code in (0, 2, 3, 4, 130)),
    ],
)
def test_only_a_failure_of_the_code_is_explained_and_only_if_asked(here, job, code, settings):
    assert job(code=code, **settings) == code
    assert kept(here) == ["report.json"]


@pytest.mark.parametrize(("wanted", "given"), [(60, "60"), (5000, "700")])
def test_the_budget_ends_before_the_jobs_time_limit(here, job, wanted, given):
    job(jobs={"cpu": {"why": wanted}})
    assert search_args(here)[-2:] == ["--budget", given]


def test_a_job_near_its_time_limit_begins_no_search(here, job, monkeypatch, capsys):
    monkeypatch.setenv("CI_JOB_TIMEOUT", "300")
    assert job(why=600) == 1
    assert kept(here) == ["report.json"]
    assert "too near its time limit" in capsys.readouterr().err


@pytest.mark.parametrize("is_own", [True, False])
def test_the_searchs_clones_leave_only_a_cache_that_the_job_uploads(
    here, job, monkeypatch, tmp_path_factory, is_own
):
    cache = here.root / ".harness/cache" if is_own else tmp_path_factory.mktemp("shared")
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(cache))
    for name in ("checkouts", "kernels"):
        (cache / name).mkdir(parents=True)
    job(why=600)
    assert ((cache / "checkouts").exists(), (cache / "kernels").exists()) == (not is_own, True)


@pytest.mark.parametrize(
    ("timeout", "started", "left"),
    [
        ("7200", "2026-01-01T11:50:00Z", 6600),
        ("7200", "2026-01-01T12:50:00+01:00", 6600),
        ("7200", "2026-01-01T12:05:00Z", 7200),
        ("", "", 3600),
    ],
)
def test_the_time_left_counts_from_the_start_of_the_job(monkeypatch, timeout, started, left):
    monkeypatch.setenv("CI_JOB_TIMEOUT", timeout)
    monkeypatch.setenv("CI_JOB_STARTED_AT", started)
    assert gitlab.time_left(datetime(2026, 1, 1, 12, tzinfo=UTC).timestamp()) == left


def test_the_setting_changes_nothing_in_the_jobs_but_the_depth_of_their_clones():
    def jobs(**settings):
        return yaml.safe_load(project_files(pythons=["3.12"], **settings)[gitlab.JOBS_FILE])

    on = jobs(why=600, jobs={"gpu": {"why": 0}})
    assert "GIT_DEPTH" not in on[GPU]["variables"]
    assert on[CPU]["variables"].pop("GIT_DEPTH") == "0"
    assert on == jobs()


@pytest.fixture
def asked(here, monkeypatch):
    """Check out a commit as `bors why` makes it when it has no report to send."""
    monkeypatch.setenv("CI_COMMIT_BRANCH", "bors/bisect/1-2")
    here.commit("\n".join(["Why", "", *trailers.write(trailers.Scope((), "fft")), trailers.WHY]))


def test_bors_why_runs_the_suite_as_its_job_would_and_explains_that_run(here, job, asked):
    assert job("bisect", "cpu", "--python", "3.12", jobs={"cpu": {"flags": ["-x"]}}) == 0
    red = str(here.root / ".harness/red")
    assert job.args == ["run", "cpu", "--python", "3.12", "--out", red, "-x", "--", "-k=fft"]
    assert search_args(here, "harness-reports/bisect") == [
        f"{red}/report.json",
        *("--out", str(here.root / "harness-reports/bisect"), "--budget", "700"),
    ]


def test_bors_why_takes_a_sent_report_as_its_own_at_the_commit_of_that_run(here, job, monkeypatch):
    monkeypatch.setenv("CI_COMMIT_BRANCH", "bors/bisect/1-2")
    target, request, tested = (here.commit(name) for name in ("Target", "Request", "Try"))
    run = make_run(failed("test_a"))
    write_run(here.root, run)
    parents = ("-p", target, "-p", request, "-p", here.commit("Report"))
    merge = here.git("commit-tree", *parents, "-m", trailers.WHY, f"{tested}^{{tree}}")
    here.git("checkout", "-q", merge)
    assert job("bisect", "cpu") == 0
    ref = search_args(here, "harness-reports/bisect")[0]
    assert store.load_run(None, ref) == store.load_run(None, "last") == run
    assert here.git("rev-parse", "HEAD") == tested


def test_bors_why_says_so_if_the_suite_passes_this_time(here, job, asked):
    assert job("bisect", "cpu", code=0) == 0
    found = json.loads(here.read("harness-reports/bisect/why.json"))
    assert (found["answers"], "passed this time" in found["summary"]) == ([], True)
