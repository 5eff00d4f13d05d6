"""The bot, the generated jobs, real locks and real pytest, from a red build to its cause."""

import json
import os
import re
import shlex

import pytest

from tests.support.forge.runners import REPORT
from tests.support.gitlab.ci import shell_runner
from tests.support.gitlab.scene import over_http
from tests.support.project import HARNESS, PYTHON, XDIST_ALONE

TESTS = """\
import alpha

def test_area():
    assert {area} == 6

def test_name():
    assert alpha.__name__ == "alpha"
"""


def files_of(project):
    names = project.git("ls-files").splitlines()
    return {name: project.read(name) for name in names}


def real_runner(gitlab, project, folder):
    launcher = project.write(folder / "bin/harness", f'#!/bin/sh\nexec {shlex.join(HARNESS)} "$@"')
    launcher.chmod(0o755)
    environ = project.environ({"PATH": f"{launcher.parent}{os.pathsep}{os.environ['PATH']}"})
    return shell_runner(gitlab.repo, folder / "runner", environ)


@pytest.mark.slow
def test_a_bump_breaks_a_test_try_reports_it_bisect_names_the_release_and_the_fix_lands(
    project, make_index, tmp_path
):
    index = make_index(with_pytest=True)
    project.env = index.env

    def release(version, function):
        index.publish(
            "alpha", version, {"alpha/__init__.py": f"def {function}(a, b): return a * b"}
        )

    release("1.0", "area")
    index.publish("beta", "1.0")
    project.write("tests/test_alpha.py", TESTS.format(area="alpha.area(2, 3)"))
    project.write(
        "harness.yaml",
        f"""
        pythons: ["{PYTHON}"]
        suites:
          cpu: {{paths: [tests], requires: [alpha, beta], workers: 0}}
        gitlab: {{install: ., jobs: {{cpu: {{shards: 2}}}}}}
        """,
    )
    assert project.harness("lock").code == project.harness("ci").code == 0
    project.commit()
    start = files_of(project)
    for version, function in [("1.1", "area"), ("1.2", "surface"), ("1.3", "surface")]:
        release(version, function)
    index.publish("beta", "2.0")
    assert project.harness("lock", "--upgrade").code == 0

    with over_http(tmp_path, start) as gitlab:
        runner = real_runner(gitlab, project, tmp_path)
        iid = gitlab.open(files_of(project), title="Bump the locks")

        gitlab.ask(iid, "bors try")
        gitlab.finish(runner)
        assert "Try failed" in gitlab.last(iid)
        assert "1 regression, 1 cause" in gitlab.last(iid)
        assert "has no attribute 'area'" in gitlab.last(iid)
        assert "tests/test_alpha.py::test_area" in gitlab.last(iid)

        job, path = re.search(r"jobs/(\d+)/artifacts/raw/([^)]+)", gitlab.last(iid)).groups()
        project.write("report.json", gitlab.bot.forge.artifact(job, path, 2**20).decode())
        again = project.harness("reproduce", "report.json")
        assert (again.code, "has no attribute 'area'" in again.output) == (1, True)

        gitlab.ask(iid, "bors bisect")
        gitlab.finish(runner)
        trace = gitlab.builds()[-1].jobs[0].trace
        assert "`alpha`: last good `1.1`, first bad `1.2`" in gitlab.last(iid), trace
        assert "beta" not in gitlab.last(iid)

        gitlab.push(iid, {"tests/test_alpha.py": TESTS.format(area="alpha.surface(2, 3)")})
        gitlab.ask(iid, "bors r+")
        gitlab.finish(runner)
        assert "Landed" in gitlab.last(iid)
        assert gitlab.merged() == [iid]
        assert "alpha==1.3" in gitlab.repo.files(gitlab.head())[f"lockfiles/py{PYTHON}/cpu.txt"]


@pytest.mark.slow
def test_a_red_job_names_the_commit_by_itself_and_bors_why_explains_the_same_run(project, tmp_path):
    project.env = XDIST_ALONE
    project.write("conftest.py", "")  # With it, pytest puts the top folder on the path.
    project.write("shapes.py", "def area(a, b): return a * b")
    project.add_test("import shapes\ndef test_area(): assert shapes.area(2, 3) == 6")
    project.write(
        "harness.yaml",
        f"""
        pythons: ["{PYTHON}"]
        suites:
          cpu: {{paths: [tests], workers: 0}}
        gitlab: {{install: ., why: 600, jobs: {{cpu: {{flags: [--use-installed]}}}}}}
        """,
    )
    assert project.harness("ci").code == 0
    project.commit()

    def answers(job, folder):
        assert f"{folder}/why.md" in job.artifacts, job.trace
        found = json.loads(job.artifacts[f"{folder}/why.json"])["answers"]
        return [(one["kind"], one.get("commit"), one["confirmed"], one["run"]) for one in found]

    with over_http(tmp_path, files_of(project)) as gitlab:
        runner = real_runner(gitlab, project, tmp_path)
        iid = gitlab.open({"shapes.py": "def area(a, b): return a + b"})
        gitlab.ask(iid, "bors try")
        gitlab.finish(runner)
        [pipeline], folder = gitlab.builds(), f"harness-reports/py{PYTHON}/cpu/1"
        red = pipeline.job(f"harness:cpu:py{PYTHON}")
        run = json.loads(red.artifacts[f"{folder}/report.json"])["id"]
        expected = [("commit", gitlab.requests[iid].sha, True, run)]
        assert answers(red, f"{folder}/why") == expected, red.trace
        assert "Job failed: exit code 1\n" in red.trace
        assert "(exit 1): 1 regression\n" in pipeline.job(REPORT).trace
        assert "What `harness why` found" in gitlab.last(iid)

        gitlab.commit("main", {"later.txt": "1"})
        gitlab.ask(iid, "bors why")
        gitlab.finish(runner)
        [search] = gitlab.builds()[-1].jobs
        assert answers(search, "harness-reports/bisect") == expected, search.trace
        assert "1 cause found" in gitlab.last(iid)
