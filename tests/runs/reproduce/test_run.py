import json
import shlex
import shutil

import pytest

from tests.support.project import PYTHON
from tests.support.runs import failed, make_run, passed, write_run

pytestmark = pytest.mark.slow

TESTS = """
import alpha

@pytest.mark.parametrize("name", ["it's a [µ]", "b"])
def test_version(name, request):
    seed = request.config.getoption("--harness-seed")
    facts = alpha.__version__, int(seed), os.environ.get("TZ"), name[0]
    assert facts != ("1.0", 7, "Asia/Tokyo", "i")
"""


def edited(folder, **facts):
    report = json.loads((folder / "report.json").read_text())
    report["environment"] |= facts
    (folder / "report.json").write_text(json.dumps(report))
    return report["environment"]


def test_a_failure_comes_back_from_the_artifact_alone(project, index):
    project.env.update(index.env)
    index.publish("alpha", "1.0")
    project.configure(requires=["alpha"], workers=0)
    project.add_test(TESTS)
    project.harness("lock")
    then = project.commit()
    in_ci = project.run("cpu", "--seed", "7", locked=True, env={"TZ": "Asia/Tokyo"})
    assert in_ci.code == 1, in_ci.output
    index.publish("alpha", "2.0")
    project.harness("lock", "--upgrade")
    project.commit()
    shutil.rmtree(project.root / ".harness")
    edited(in_ci.folder, driver="570.1")
    lock = project.read(f"lockfiles/py{PYTHON}/cpu.txt")

    again = project.harness("reproduce", in_ci.folder, env={"TZ": None})
    assert again.code == 1, again.output
    assert again.stdout.endswith("Reproduced 1 of 1 failure.\n")
    assert "(exit 1): 1 regression\n" in again.stdout
    unmatched = again.stdout.partition("Not matched")[2].partition("For its code")[0]
    assert [line.split()[0] for line in unmatched.splitlines()[1:]] == ["commit", "driver"]
    assert f"git switch --detach {then}" in again.stdout
    assert project.read(f"lockfiles/py{PYTHON}/cpu.txt") == lock

    # Its rerun command keeps to the old packages, where the first run's takes today's lock.
    for printed, code in ((again, 1), (in_ci, 0)):
        rerun = shlex.split(printed.stdout.partition("rerun: ")[2].splitlines()[0])
        assert project.harness(*rerun[1:], env={"TZ": "Asia/Tokyo"}).code == code

    # The same run, as if it had used the packages of an image.
    packages = in_ci.report["environment"]["packages"] | {"alpha": "1.0+image", "inhouse": "3"}
    edited(in_ci.folder, use_installed=True, lock_text="", packages=packages)
    from_image = project.harness("reproduce", in_ci.folder)
    assert "Reproduced 1 of 1" in from_image.stdout, from_image.output
    rows = [line.split() for line in from_image.stdout.splitlines()]
    assert ["alpha", "1.0+image", "1.0"] in rows
    assert ["inhouse", "3", "-"] in rows


def test_a_failure_that_does_not_come_back_is_named(project, tmp_path):
    project.add_test("def test_a(): pass\ndef test_b(): assert False")
    run = make_run(failed("test_a"), passed("test_b"), pytest_args=("-p", "evil"))
    done = project.harness("reproduce", write_run(tmp_path / "ci", run), "--use-installed")
    assert done.code == 0, done.output
    assert "Reproduced 0 of 1 failure.\n  tests/test_it.py::test_a: here passed" in done.stdout
    assert "if you trust them, add: -- -p evil" in done.stdout
