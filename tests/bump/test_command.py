"""`harness bump` as users run it."""

import pytest
import yaml

from tests.support.bumps import Repository, call, check, publish
from tests.support.project import PYTHON

pytestmark = pytest.mark.slow

LOCK = f"lockfiles/py{PYTHON}/cpu.txt"
HOLDS = "lockfiles/holds.yaml"


@pytest.fixture(autouse=True)
def locked(project, index):
    project.env.update(index.env, CUDA_VISIBLE_DEVICES="")
    publish(index, "alpha", ["1"])
    publish(index, "beta", ["1"])
    suite = {"paths": ["tests"], "requires": ["alpha", "beta"]}
    project.configure(suites={"cpu": suite, "gpu": {**suite, "cuda": {13: ["beta"]}}})
    project.add_test(check("alpha"))
    assert project.harness("lock").code == 0


def lockfiles(project):
    return {
        path: path.read_text() for path in project.root.glob("lockfiles/**/*.*") if path.is_file()
    }


def test_the_culprit_is_held_until_a_newer_release_passes(project, index):
    gpu_lock = f"lockfiles/py{PYTHON}/gpu-cuda13.txt"
    untested = project.read(gpu_lock)
    publish(index, "alpha", ["2"], ["3"])
    publish(index, "beta", ["2"])

    output, done = call(project, "bump")

    assert "alpha==2" in project.read(LOCK) and "beta==2" in project.read(LOCK)
    [hold] = yaml.safe_load(project.read(HOLDS))["holds"]
    assert (hold["package"], hold["at"], hold["first-bad"]) == ("alpha", "2", "3")
    assert hold["tests"] == ["tests/test_it.py::test_alpha"]
    assert "AssertionError" in hold["reason"] and str(project.root) not in hold["reason"]
    assert gpu_lock in output and project.read(gpu_lock) == untested
    assert done["summary"] == "Upgrade 2 packages; hold alpha"
    assert "| `beta` | `1` | `2` | all |" in project.read("../out/bump.md")
    assert project.harness("lock", "--check").code == 0
    project.harness("lock", "--upgrade")
    assert "alpha==2" in project.read(LOCK)

    publish(index, "alpha", ["4"], ["5"])
    assert [hold["at"] for hold in call(project, "bump")[1]["held"]] == ["4"]
    assert "alpha==4" in project.read(LOCK)

    publish(index, "alpha", ["6"])
    assert call(project, "bump")[1]["summary"] == "Upgrade 1 package; lift the hold on alpha"
    assert "alpha==6" in project.read(LOCK)
    assert not (project.root / HOLDS).exists()


def test_a_cpu_lifts_no_hold_that_a_gpu_called_for_nor_one_without_tests(project, index):
    project.write(
        HOLDS,
        """
        holds:
        - {package: alpha, at: 1, reason: r, found-in: gpu-cuda13, tests: [tests/test_it.py]}
        - {package: beta, at: 1, reason: By hand.}
        """,
    )
    before = lockfiles(project)
    publish(index, "alpha", ["2"])
    publish(index, "beta", ["2"])
    _, done = call(project, "bump")
    assert (done["changed"], len(done["kept"])) == (False, 2)
    assert lockfiles(project) == before


@pytest.mark.parametrize(
    ("body", "code"), [("assert False", 1), ("os.kill(os.getppid(), 2); time.sleep(60)", 130)]
)
def test_on_failure_or_interruption_the_locks_are_unchanged(project, index, body, code):
    before = lockfiles(project)
    publish(index, "beta", ["2"])
    project.add_test(f"def test_red(): {body}")
    output, _ = call(project, "bump", code=code)
    assert code != 1 or f"`harness bisect --suite cpu --python {PYTHON} --good REVISION`" in output
    assert lockfiles(project) == before


def test_an_uncommitted_red_upgrade_is_bisected_from_the_committed_lock(project, index):
    project.commit()
    publish(index, "alpha", bad=["2"])
    publish(index, "beta", ["2"])
    project.harness("lock", "--upgrade")

    output, done = call(project, "bump")

    assert done["summary"] == "Upgrade 1 package; hold alpha"
    assert "alpha==1" in project.read(LOCK) and "beta==2" in project.read(LOCK)
    assert "its uncommitted changes are untested" in output  # the GPU's lock


def test_with_nothing_to_upgrade_a_red_lock_is_not_called_green(project):
    project.add_test("def test_red(): assert False")
    output, done = call(project, "bump", code=1)
    assert not done["green"] and "test_red" in output


def test_tests_that_stop_running_are_regressions_unless_that_is_allowed(project, index):
    skipped = "import alpha, pytest\nif not alpha.OK: pytest.skip('gone', allow_module_level=True)"
    project.write("tests/test_skipped.py", f"{skipped}\ndef test_a(): pass")
    project.write("tests/test_it.py", "import alpha\ndef test_b(): pass\n")
    project.add_test("if alpha.OK:\n    def test_c(): pass")
    project.add_test("import pytest\n@pytest.mark.parametrize('x', [alpha.OK])\ndef test_d(x): ...")
    lost = ["tests/test_it.py::test_c", "tests/test_skipped.py::test_a"]
    publish(index, "alpha", bad=["2"])

    [hold] = call(project, "bump")[1]["held"]
    assert (hold["package"], hold["at"], sorted(hold["tests"])) == ("alpha", "1", lost)
    assert call(project, "bump")[1]["summary"] == "Nothing to upgrade"

    output, done = call(project, "bump", "--allow-skips")
    assert "alpha==2" in project.read(LOCK)
    assert [one["test"] for one in done["locks"][0]["lost"]] == lost
    assert "stop running 2 tests that passed before" in done["summary"]
    for text in (output, project.read("../out/bump.md")):
        assert lost[1] in text and "green" not in text


def test_a_git_dependency_that_cannot_be_fetched_is_an_error_and_no_hold(project, tmp_path):
    repo = Repository(tmp_path / "dep", "dep")
    repo.commit("Start")
    project.configure(requires=["alpha", f"dep @ git+{repo.url}@main"])
    assert project.harness("lock").code == 0
    before = lockfiles(project)

    repo.git("branch", "-m", "other")
    assert "has this branch" in call(project, "bump", code=2)[0]
    repo.folder.rename(tmp_path / "moved")
    assert "does not appear to be a git repository" in call(project, "bump", code=3)[0]
    assert lockfiles(project) == before


def test_a_file_that_no_bump_wrote_is_not_replaced(project):
    project.write("../out/bump.md", "mine")
    call(project, "bump", code=2)
    assert project.read("../out/bump.md") == "mine"
