"""What each command does with a pixi suite before it would start pixi."""

import shutil

import pytest
import yaml
from msgspec.structs import replace

from harness.bump.baseline import choose_locks
from harness.config import load_project
from harness.envs.pixi import pins
from harness.ledger import When
from harness.ledger.matrix import Matrix
from harness.model import Environment
from harness.runs.facts import differences
from tests.support.pixi import write_lock
from tests.support.project import PYTHON

CONDA = {"paths": ["tests"], "pixi": "tests"}
MOVED = "libblas 3.9 (mkl) -> 3.9 (openblas)"


@pytest.fixture(autouse=True)
def upgraded(project, cli, monkeypatch):
    """Make a project whose `pixi.lock` has another build of libblas than the committed one."""
    monkeypatch.chdir(project.root)
    project.configure(suites={"conda": CONDA})
    write_lock(project, tests=["python-3.13.1-0", "libblas-3.9-mkl"])
    project.write("../old.lock", project.read("pixi.lock"))
    project.commit()
    write_lock(project, tests=["python-3.13.1-0", "libblas-3.9-openblas"])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("bump", f"only pixi can move (untested changes since HEAD: {MOVED})"),
        ("bump --suite conda", "bump does not cover the suite 'conda'"),
        ("bisect --good ../old.lock", f"does not cover pixi's pins. Those that differ: {MOVED}"),
        ("bisect --good 2025-01-01", "does not cover pixi's pins"),
        ("bisect --trial HEAD --bad HEAD", "can't run the code of --bad on the pins of --trial"),
        ("bisect --good HEAD --use-installed", "leave out --use-installed"),
        ("try --use-installed", "would test the installed project in the pixi suite"),
        ("wheels conda", "`harness wheels` does not cover the suite 'conda'"),
        ("run conda --wheels .", "--wheels does not cover the suite 'conda'"),
        ("env conda --wheels .", "--wheels does not cover the suite 'conda'"),
        ("run conda --python 3.12", "has Python 3.13 from pixi.lock, and not 3.12"),
    ],
)
def test_what_is_not_covered_is_refused(cli, command, words):
    printed = cli(*command.split())
    assert printed.code == 2
    assert words in " ".join(printed.err.split())


def test_a_lock_without_a_manifest_is_refused(project, cli):
    if not shutil.which("pixi"):
        pytest.skip("pixi is not on PATH")
    project.add_test("def test_a(): pass")
    printed = cli("run", "conda")
    assert printed.code == 2 and "neither a pixi.toml nor a pyproject.toml" in printed.err


def test_a_gpu_suite_must_name_the_cuda_of_its_lock(project, cli):
    project.configure(suites={"conda": {**CONDA, "cuda": {12: []}}})
    write_lock(project, tests=["python-3.13.1-0", "cuda-version-13.0-0"])
    printed = cli("env", "conda", "--cuda", "12")
    assert printed.code == 2
    assert "the suite is for CUDA 12, and pixi.lock has cuda-version 13" in printed.err


def test_a_check_of_the_locks_says_that_it_leaves_pixis_out(cli):
    assert "pixi.lock is left to pixi" in cli("lock", "--check").err


def test_a_bump_lists_a_pixi_suite_among_others_as_left_alone(project):
    project.configure(suites={"conda": CONDA, "cpu": {"paths": ["tests"]}})
    chosen, (skipped,) = choose_locks(load_project(project.root), (), ())
    assert [one.name for one in chosen] == [f"cpu-{PYTHON}"]
    assert skipped.lock == "pixi.lock" and MOVED in skipped.reason


def test_ci_jobs_get_pixi_and_need_a_sound_lock(project, cli):
    project.write("harness.yaml", project.read("harness.yaml") + "gitlab: {install: ./h.whl}\n")
    assert cli("ci").code == 0
    jobs = yaml.safe_load(project.read(".gitlab/harness.yml"))
    ours = [job for name, job in jobs.items() if "conda" in name]
    assert len(ours) == 2
    for job in ours:
        assert job["cache"]["key"]["files"] == ["pixi.lock"]
        assert "conda --python 3.13" in job["script"][-1]
        assert any("-c conda-forge pixi" in line for line in job["script"])
    assert not any("bump" in name for name in jobs)
    project.write("pixi.lock", "<<<<<<< HEAD\n")
    assert "pixi.lock:1: a merge conflict" in cli("ci", "--check").err


def test_the_ledgers_matrix_has_the_locked_conda_packages(project):
    matrix = Matrix.of(load_project(project.root))
    assert matrix.locks_for(When(python="3.13", packages={"libblas": "3.9"}))
    assert not matrix.locks_for(When(packages={"libblas": ">=4"}))
    assert matrix.locks_for(When(packages={"torch": "2"}))


def test_a_condition_on_cuda_goes_by_the_package_cuda_version():
    run = Environment(suite="conda", python="3.13.1", cuda=12, packages={"cuda-version": "12.4"})
    assert When(cuda="12.4").holds(run) and not When(cuda=">=12.5").holds(run)


def test_another_file_of_the_same_build_is_a_difference(project):
    text = pins.present_lock(load_project(project.root), "conda").text
    first = Environment(suite="conda", python="3.13.1", lock="pixi.lock", lock_text=text)
    first = replace(first, packages={"libblas": "3.9"})
    second = replace(first, lock_text=text.replace("(openblas)  # ab", "(openblas)  # cd"))
    (found,) = differences(first, second)
    assert found.second == "3.9 (openblas) from file cd"
    moved = pins.differing(*map(pins.recorded_lock, (first, second)))
    assert moved == ["libblas 3.9 (openblas) from another file"]
