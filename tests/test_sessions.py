"""The nox sessions, through real nox."""

import json
import subprocess
import sys
import tomllib

import nox
import pytest

from tests.support.project import PYTHON, REPO


@pytest.fixture
def run_nox(project):
    project.write("noxfile.py", "from harness.sessions import register\nregister(__file__)\n")
    project.add_test("def test_fine(): pass\ndef test_wrong(): assert 0")

    def run(*args):
        command = [sys.executable, "-m", "nox", *args]
        how = {"cwd": project.root, "env": project.environ(), "text": True}
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **how)

    return run


@pytest.mark.slow
def test_there_is_a_session_per_suite_and_per_python(project, run_nox):
    project.configure(pythons=["3.10", "3.13"])
    listed = run_nox("--list").stdout
    assert all(f" {name} ->" in listed for name in ("cpu", "cpu-3.10", "cpu-3.13"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice", [["cpu"], [f"cpu-{PYTHON}"], ["cpu", "-p", PYTHON], [f"cpu-{PYTHON}", "-p", PYTHON]]
)
def test_flags_of_the_harness_and_of_pytest_mix_after_the_dashes(project, run_nox, choice):
    done = run_nox("-s", *choice, "--", "-k", "fine", "--use-installed", "--out=out", "-n", "0")
    assert (done.returncode, done.stdout.count("Running session")) == (0, 1), done.stdout
    assert len(json.loads(project.read("out/report.json"))["tests"]) == 1


@pytest.mark.slow
def test_nox_exits_with_the_code_that_says_whose_problem_it_is(project, gpus, run_nox):
    assert run_nox("-s", "gpu", "--", "--use-installed").returncode == 1
    assert run_nox("-s", "gpu").returncode == 2  # no lock
    gpus.install()
    assert run_nox("-s", "gpu").returncode == 3
    project.write("harness.yaml", "pythons: 3")
    broken = run_nox("-s", "gpu")
    assert (broken.returncode, "Traceback" in broken.stdout) == (2, False)


@pytest.mark.slow
def test_a_missing_python_is_an_error_and_no_skip(project, index, run_nox):
    project.env.update(index.env)
    project.configure(pythons=["3.49"])
    assert project.harness("lock").code == 0
    done = run_nox("-s", "cpu-3.49")
    assert (done.returncode, "Python 3.49 is not on this machine" in done.stdout) == (3, True)


@pytest.mark.slow
def test_a_nox_that_shows_every_log_does_not_show_the_search_for_a_python(project, run_nox):
    show_all = """\
        import logging
        for name in (None, "filelock", "python_discovery"):
            logging.getLogger(name).setLevel(logging.NOTSET)
        from harness.sessions import register
        register(__file__)
        """
    project.write("noxfile.py", show_all)
    project.configure(pythons=["3.49"])
    output = run_nox("-s", "cpu").stdout
    assert "has none of the locked Pythons" in output
    assert ("python_discovery" in output, "filelock" in output) == (False, False)


def test_the_noxfiles_header_asks_for_the_versions_of_pyproject():
    header = nox.project.load_toml(REPO / "noxfile.py")["dependencies"]
    declared = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(header) <= set(declared)


@pytest.mark.slow
def test_a_bad_config_leaves_no_earlier_report(project, run_nox):
    report = project.write("out/report.json", "{}")
    project.write("harness.yaml", "pythons: 3")
    assert (run_nox("-s", "cpu", "--", "--out", "out").returncode, report.exists()) == (2, False)


@pytest.mark.slow
def test_a_bare_nox_leaves_out_a_nightly_suite_and_one_that_lacks_the_python(project, run_nox):
    cpu = {"paths": ["tests"]}
    others = {"nightly": {**cpu, "resolution": "nightly"}, "free": {**cpu, "pythons": ["3.14t"]}}
    project.configure(suites={"cpu": cpu, **others})
    assert " free-3.14t ->" in run_nox("--list").stdout
    done = run_nox("-p", PYTHON, "--", "-k", "fine", "--use-installed")
    assert (done.returncode, done.stdout.count("Running session")) == (0, 1), done.stdout
