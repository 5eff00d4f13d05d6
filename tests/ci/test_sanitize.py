"""How a try's sanitizer reaches the jobs, and how the last job checks that it did."""

import pytest
import yaml

from harness.base.errors import InputError
from harness.ci import gitlab, steps, trailers
from harness.ci.matrix import Selection
from harness.ci.trailers import Scope
from harness.cli import call
from harness.config import load_project
from harness.model import Sanitizer
from tests.support.findings import gpu_run
from tests.support.runs import make_run, passed, write_run

TRY = "bors/try/1-1"


def commit_try(project, *scope):
    project.commit("\n".join(["Try", "", *trailers.write(Scope(*scope))]))
    return load_project(project.root)


def matrix_with(project, **settings):
    config = yaml.safe_load(project.read("harness.yaml"))
    config["gitlab"] |= settings
    project.write("harness.yaml", yaml.safe_dump(config))
    return gitlab.matrix_of(load_project(project.root))


def test_the_sanitizer_goes_to_the_gpu_jobs_of_a_try_alone(here):
    home = commit_try(here, (), "fft", Sanitizer.NONE)
    assert steps.run_args(home, TRY, ["gpu", "--", "-x"]) == [
        *("gpu", "--sanitize", "none", "--", "-x", "-k=fft")
    ]
    assert steps.run_args(home, TRY, ["cpu"]) == ["cpu", "--", "-k=fft"]
    assert steps.run_args(home, "bors/staging/1", ["gpu"]) == ["gpu"]


def test_a_trailer_that_names_no_sanitizer_is_refused():
    with pytest.raises(InputError, match="there is no sanitizer"):
        trailers.read("Try\n\nHarness-Sanitize: guard --out /")


@pytest.mark.parametrize(("mode", "code"), [("memcheck", 0), ("all", 0), ("guard", 2), ("none", 2)])
def test_the_last_job_fails_if_a_gpu_job_lacked_the_trys_sanitizer(here, monkeypatch, mode, code):
    commit_try(here, (), "", Sanitizer.MEMCHECK)
    write_run(here.root / "harness-reports/py3.12/cpu/1", make_run(passed("a")))
    write_run(here.root / "harness-reports/py3.12/gpu-cuda13/1", gpu_run(mode, passed("a")))
    monkeypatch.setenv("CI_COMMIT_BRANCH", TRY)
    assert call(["ci", "report"]) == code


@pytest.mark.parametrize("flags", [["--sanitize", "guard"], ["--sanitize=guard"]])
def test_a_sanitizer_among_a_jobs_flags_counts_as_its_own(here, flags):
    matrix = matrix_with(here, jobs={"gpu": {"flags": flags}})
    assert matrix.missed_sanitizers(Scope(sanitize=Sanitizer.RACECHECK)) == {"gpu": "guard"}
    assert matrix.missed_sanitizers(Scope(sanitize=Sanitizer.ALL)) == {}
    here.commit()
    here.commit()
    assert steps.bisect_args(matrix, "bors/bisect/1-1", "gpu", [])[-2:] == ["--sanitize", "guard"]


def test_a_try_with_a_sanitizer_spares_no_gpu_job(here):
    matrix = matrix_with(here, jobs={"gpu": {"changes": ["kernels"]}})
    assert matrix.scope_for(Selection(), ["README.md"]).locks == ("lockfiles/py3.12/cpu.txt",)
    asked = Selection(sanitize=Sanitizer.GUARD)
    assert matrix.scope_for(asked, ["README.md"]) == Scope(sanitize=Sanitizer.GUARD)
