"""What a bisection takes for evidence, and how its trials resemble the red run."""

import pytest

from tests.support.bumps import call, publish, steps, write_ends
from tests.support.why import add_value_test, set_value, start

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def offline(project, index):
    project.env.update(index.env, GIT_ALLOW_PROTOCOL="file")


def commits(found):
    return [culprit["commit"] for culprit in found["culprits"]]


def test_a_moved_test_with_ignored_data_finds_the_commit_before_its_move(project):
    start(project)
    project.write(".gitignore", "__pycache__\n.pytest_cache\ndata\nbuild\n")
    project.write("data/expected", "1")
    project.write("build/today.so", "")
    project.add_test("""
        import lib
        @pytest.mark.skipif(not os.path.exists("data/expected"), reason="no data")
        def test_value():
            assert os.path.exists("build") == os.path.exists(".harness/bisect")
            assert lib.VALUE == int(open("data/expected").read())
    """)
    first = project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.git("mv", "tests/test_it.py", "tests/test_moved.py")
    project.commit()
    assert commits(call(project, "bisect", "--good", first, "--use-installed")[1]) == [guilty]


def test_commits_that_give_no_answer_are_named_as_a_doubt(project):
    start(project)
    add_value_test(project)
    first = project.commit()
    project.write("lib.py", "VALUE =")
    broken = project.commit()
    set_value(project, 2)
    last = project.commit()
    _, found = call(project, "bisect", "--good", first, "--use-installed")
    assert found["culprits"][0]["untestable"] == [broken]
    assert f"one of 2 changes up to commit {last[:12]}" in found["summary"]


def test_a_test_that_the_good_end_skips_blames_no_release(project, index):
    publish(index, "alpha", ["1"], ["2"])
    project.add_test(
        "import alpha\n@pytest.mark.skipif(alpha.OK, reason='too old')\ndef test_it(): assert 0"
    )
    project.add_test("def test_other(): pass")
    _, found = call(project, "bisect", *write_ends(project, "alpha==1", "alpha==2"), code=1)
    assert "at the good end the test is skipped (too old)" in found["summary"]


def test_an_id_that_differs_between_releases_is_the_same_test(project, index):
    for version in "123":
        index.publish("alpha", version, {"alpha/__init__.py": f"V = {version}"})
    project.add_test("""
        import alpha
        @pytest.mark.parametrize("case", [f"fine-{alpha.V}", f"fragile-{alpha.V}"])
        def test_it(case): assert case.startswith("fine") or alpha.V < 2
    """)
    _, found = call(project, "bisect", *write_ends(project, "alpha==1", "alpha==3"))
    assert steps(found) == [("alpha", "1", "2")]
    assert found["culprits"][0]["tests"] == ["tests/test_it.py::test_it[fragile-3]"]


def test_trials_keep_the_red_runs_workers_and_take_an_explicit_seed_of_0(project, index):
    publish(index, "alpha", ["1"])
    project.configure(requires=["alpha"])
    project.add_test("""
        def test_alpha(request):
            import alpha
            seen = os.environ.get("PYTEST_XDIST_WORKER"), request.config.option.harness_seed
            print(*seen, file=open("../seen", "a"))
            assert alpha.OK
    """)
    project.harness("lock")
    project.commit()
    publish(index, "alpha", bad=["2"])
    project.harness("lock", "--upgrade")
    project.run("cpu", "-n", 1, "--seed", 5, locked=True)
    project.write("../seen", "")

    call(project, "bisect", "--seed", 0)

    assert set(project.read("../seen").splitlines()) == {"gw0 0"}


def test_the_advice_for_a_deprecation_starts_with_the_projects_line(project, index):
    warn = "import warnings\ndef old(): warnings.warn('gone soon', DeprecationWarning, 2)"
    index.publish("alpha", "1", {"alpha/__init__.py": "def old(): pass"})
    index.publish("alpha", "2", {"alpha/__init__.py": warn})
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.write("tests/test_it.py", "import alpha\ndef test_it():\n    alpha.old()\n")
    output, _ = call(project, "bisect", *write_ends(project, "alpha==1", "alpha==2"))
    assert output.index("tests/test_it.py:3 uses something") < output.index("To hold it back")


class TestAGpuWheelThatDoesNotLoad:
    WORKS = "class cuda:\n    class runtime:\n        getDeviceCount = lambda: 1"
    FAILS = "raise ImportError('libcudart.so.14: cannot open shared object file')"

    @pytest.fixture(autouse=True)
    def locked(self, project, index, gpus):
        project.configure(suites={"gpu": {"paths": ["tests"], "cuda": {13: ["cupy-cuda13x"]}}})
        project.add_test("def test_it(device): device.compute()")
        index.publish("cupy-cuda13x", "1", {"cupy/__init__.py": self.WORKS})
        project.harness("lock")
        project.commit()
        for version, source in (("2", self.WORKS), ("3", self.FAILS)):
            index.publish("cupy-cuda13x", version, {"cupy/__init__.py": source})

    def test_is_held_by_a_bump(self, project):
        [hold] = call(project, "bump")[1]["held"]
        assert (hold["package"], hold["at"]) == ("cupy-cuda13x", "2")

    def test_is_a_dependency_for_why_unless_the_good_lock_fails_too(self, project, gpus):
        project.harness("lock", "--upgrade")
        assert project.run("gpu", locked=True).code == 3
        [answer] = call(project, "why")[1]["answers"]
        assert (answer["kind"], answer["first_bad"]) == ("dependency", "3")

        gpus.dead.touch()
        assert call(project, "why")[1]["answers"][0]["kind"] == "machine"
        assert call(project, "bisect", code=3)[1] is None
