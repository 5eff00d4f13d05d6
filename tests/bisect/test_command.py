"""`harness bisect` as users run it: real wheels, uv, git and pytest."""

import shlex
import sys

import pytest

from tests.support.bumps import Repository, call, check, publish, steps, works, write_ends
from tests.support.project import PYTHON

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def offline(project, index):
    project.env.update(index.env, GIT_ALLOW_PROTOCOL="file")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bare_bisect_after_a_red_bump_names_the_release_and_says_what_to_do(project, index):
    project.is_hasty = False
    index.publish("alpha", "1.0", works("alpha"), requires=["core==1.0"])
    publish(index, "core", ["1.0", "1.1"])
    publish(index, "idle", ["1.0"])
    project.configure(requires=["alpha", "idle"])
    project.add_test(check("alpha"))
    project.add_test("def test_other(): open('../others', 'a').write('x')")
    project.harness("lock")
    project.commit()
    publish(index, "idle", ["2.0"])
    publish(index, "alpha", ["1.1"], requires=["core==1.0"])
    publish(index, "alpha", bad=["1.2rc1"])
    index.publish("alpha", "1.2", buildable=False)
    index.publish("alpha", "1.3", python=">=4")
    publish(index, "alpha", bad=["1.4"], requires=["core==1.1"], yanked=True)
    publish(index, "alpha", bad=["1.5"], requires=["core==1.1"])
    project.harness("lock", "--upgrade")
    assert project.run(locked=True).code == 1
    before = project.git("status", "--porcelain"), project.git("diff")

    output, found = call(project, "bisect")

    assert steps(found) == [("alpha", "1.1", "1.4")]
    [culprit] = found["culprits"]
    assert culprit["tests"] == ["tests/test_it.py::test_alpha"]
    assert (culprit["untestable"], culprit["yanked"]) == (["1.2", "1.3"], ["1.4"])
    assert culprit["moved_with"] == ["core 1.0 -> 1.1"]
    assert found["environments"] <= 2 + 3 + 6 and found["trials"] <= 2 + 3 + 6 + 12
    assert project.read("../others") == "x"
    assert (project.git("status", "--porcelain"), project.git("diff")) == before
    assert '"alpha<=1.1"' in output
    assert "1.4 (yanked)" in project.read("../out/1-alpha-upstream.md")
    good, bad = (shlex.split(culprit[side]["command"])[1:] for side in ("good", "bad"))
    red = project.harness(*bad)
    assert (project.harness(*good).code, red.code) == (0, 1)
    assert f"rerun: {culprit['bad']['command']}\n" in red.output
    project.write("known-broken.yaml", culprit["ledger_entry"])
    assert project.run(locked=True).verdicts["test_alpha"] == "broken"


def test_an_interrupted_bisect_goes_on_without_repeating_a_trial(project, index):
    publish(index, "alpha", ["1", "2"], ["3", "4"])
    project.add_test("""
        def test_alpha():
            import alpha, pathlib, signal
            with open("../runs", "a") as log:
                log.write("x")
            if pathlib.Path("../runs").read_text() == "xxxx":
                os.kill(os.getppid(), signal.SIGTERM)
                time.sleep(60)
            assert alpha.OK
    """)
    ends = write_ends(project, "alpha==1", "alpha==4")

    output, found = call(project, "bisect", *ends, code=143)
    assert found is None and "the same command goes on" in output
    _, found = call(project, "bisect", *ends)

    assert steps(found) == [("alpha", "2", "3")]
    assert found["resumed"] == 3
    assert len(project.read("../runs")) == found["trials"] + 1  # the one that was cut short


def test_two_builds_of_one_release_are_one_step_on_a_private_index(project, index, make_index):
    private = make_index()
    private.protect()
    publish(private, "gamma", ["3.1+cpu", "3.1+cu121", "3.1+cu122"], ["3.1+cu124"])
    project.env["LOGIN"], project.env["TOKEN"] = "FAKEPW", "FAKETOKEN"
    url = private.url.replace("FAKEPW", "${LOGIN}").replace("FAKETOKEN", "${TOKEN}")
    project.configure(requires=["gamma"], indexes=[url])
    project.add_test(check("gamma"))

    output, found = call(
        project, "bisect", *write_ends(project, "gamma==3.1+cu121", "gamma==3.1+cu124")
    )

    assert steps(found) == [("gamma", "3.1+cu121", "3.1+cu124")]
    assert found["culprits"][0]["constraint"] == "gamma==3.1+cu121"
    assert "FAKE" not in output + project.read("../out/bisect.md") + str(found)


def test_a_git_pin_is_followed_into_a_merged_branch(project, tmp_path):
    repo = Repository(tmp_path / "alpha", "alpha")
    first = repo.commit("Start")
    repo.git("checkout", "-q", "-b", "topic")
    guilty = repo.commit("Break it", ok=False)
    repo.commit("Tidy", ok=False)
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    last = repo.commit("Go on", ok=False)
    project.configure(requires=[f"alpha @ git+{repo.url}@main"])
    project.add_test(check("alpha"))
    ends = write_ends(project, *(f"alpha@git+{repo.url}@{commit}" for commit in (first, last)))

    [culprit] = call(project, "bisect", *ends)[1]["culprits"]

    assert (culprit["commit"], culprit["commit_subject"]) == (guilty, "Break it")
    assert culprit["constraint"] == f"alpha @ git+{repo.url}@{first}"
    assert "add to lockfiles/holds.yaml" in project.read("../out/bisect.md")
    project.write("lockfiles/holds.yaml", culprit["hold"])
    assert project.harness("lock").code == 0
    assert first in project.read(f"lockfiles/py{PYTHON}/cpu.txt")


def test_a_release_is_followed_to_its_commit_by_way_of_the_tags(project, index, tmp_path):
    repo = Repository(tmp_path / "alpha", "alpha")
    repo.git("tag", "alpha-1.0", repo.commit("Start"))
    unbuildable = repo.commit("Break the build", buildable=False)
    guilty = repo.commit("Break it", ok=False)
    repo.git("tag", "alpha-1.1", repo.commit("Release", ok=False))
    publish(index, "alpha", ["1.0"], ["1.1"])
    project.add_test(check("alpha"))
    ends = write_ends(project, "alpha==1.0", "alpha==1.1")

    _, found = call(project, "bisect", *ends, "--commits", "--repository", f"alpha={repo.folder}")

    assert steps(found) == [("alpha", "1.0", "1.1")]
    [culprit] = found["culprits"]
    assert (culprit["commit"], culprit["untestable_commits"]) == (guilty, [unbuildable])
    assert culprit["compare"] == ""  # a folder has no such page


def test_when_the_locks_are_not_the_cause_the_commits_are_bisected_even_in_a_hook(project, index):
    publish(index, "alpha", ["1"])
    project.configure(requires=["alpha"])
    project.harness("lock")
    project.write("tests/test_old.py", "def test_old(): pass")
    first = project.commit("Before the test")
    project.write("tests/test_it.py", "def test_sum(): assert 1 + 1 == 2")
    project.commit("Add the test")
    project.write("tests/test_it.py", "def test_sum(): assert 1 + 1 == 3")
    guilty = project.commit("Break it")
    publish(index, "alpha", ["2"])
    project.harness("lock", "--upgrade")
    last = project.commit("Bump")
    project.write("tests/test_it.py", "def test_sum(): pass")
    # git sets these for a hook, and they would point every git command at the user's repository.
    repository = project.root / ".git"
    in_a_hook = {"GIT_DIR": repository, "GIT_INDEX_FILE": repository / "index"}
    before = contents(repository)

    output, found = call(project, "bisect", "--good", first, "--bad", last, env=in_a_hook)

    assert [(one["kind"], one["commit"]) for one in found["culprits"]] == [("project", guilty)]
    assert "The locks are not the cause" in output
    assert project.read("tests/test_it.py") == "def test_sum(): pass"
    assert contents(repository) == before


def test_with_use_installed_only_the_pins_that_differ_are_installed(project, index):
    """The index has no PyYAML, so that must come from this interpreter."""
    publish(index, "alpha", ["3"], ["1", "2"], requires=["pyyaml"])
    project.add_test("import yaml\n" + check("alpha"))
    ends = write_ends(project, "alpha==3 pyyaml==1", "alpha==1 pyyaml==1")

    mine = ["1-my-good.txt", "2-plan-upstream.md", "1-alpha-good.txt"]
    for name in mine:
        project.write(f"../out/{name}", "mine")

    _, found = call(project, "bisect", *ends, "--use-installed", "--python", sys.executable)

    assert steps(found) == [("alpha", "3", "2")]
    assert found["culprits"][0]["constraint"] == "alpha>=3"
    command = shlex.split(found["culprits"][0]["bad"]["command"])
    assert sys.executable in command and project.harness(*command[1:]).code == 1

    call(project, "bisect", "--good", "nothing", code=2)  # clears the earlier answer, and no more
    left = {path.name: path.read_text() for path in project.root.parent.glob("out/*")}
    assert left == dict.fromkeys(mine, "mine")


@pytest.mark.parametrize("name", ["bisect.md", "bisect.json"])
def test_a_report_that_no_bisection_wrote_is_not_replaced(project, name):
    project.write(f"notes/{name}", "mine")
    called = project.harness("bisect", "--out", "notes")
    assert called.code == 2 and "another --out" in called.output
    assert project.read(f"notes/{name}") == "mine"


@pytest.mark.parametrize(
    ("good", "bad", "said"),
    [
        ("2", "1", "the bad end passes and the good end fails"),
        ("2", "3", "the good end fails too, so the locks are not the cause"),
    ],
)
def test_wrong_ends_are_told_with_no_other_environment(project, index, good, bad, said):
    publish(index, "alpha", ["1"], ["2", "3"])
    project.add_test(check("alpha"))
    ends = write_ends(project, f"alpha=={good}", f"alpha=={bad}")
    output, found = call(project, "bisect", *ends, code=1)
    assert said in output
    assert (found["culprits"], found["environments"]) == ([], 2)


def test_a_gpu_that_dies_stops_the_search_and_blames_no_release(project, index, gpus):
    publish(index, "alpha", ["1"], ["2"])
    project.add_test(f"""
        def test_alpha(device):
            import alpha
            if alpha.OK:
                open({str(gpus.dead)!r}, "w").close()
            device.compute()
            assert alpha.OK
    """)
    ends = write_ends(project, "alpha==1", "alpha==2")
    output, found = call(project, "bisect", *ends, "--use-installed", code=3)
    assert "trial 1" in output and "trial 2" not in output
    assert found is None


def test_an_index_that_is_down_stops_the_search_as_the_machines_fault(project, index):
    index.status = 503
    ends = write_ends(project, "alpha==1", "alpha==2")
    assert call(project, "bisect", *ends, code=3)[1] is None


@pytest.mark.parametrize("place", ["def test_alpha():\n    ", "def test_alpha(): pass\n"])
def test_the_release_that_makes_a_test_or_a_module_skip_unlisted_is_named(project, index, place):
    publish(index, "alpha", ["1", "2"], ["3"])
    project.configure(skips="listed")
    skip = "alpha.OK or pytest.skip('off', allow_module_level=True)"
    project.add_test(f"import alpha\n{place}{skip}")
    project.add_test("def test_other(): pass", "test_other.py")
    output, found = call(project, "bisect", *write_ends(project, "alpha==1", "alpha==3"))
    assert steps(found) == [("alpha", "2", "3")]
    assert "it is skipped (off)" in output
    assert "may never have passed" not in output
    assert "outcome: skipped" in found["culprits"][0]["ledger_entry"]

    project.write("harness.yaml", "[")
    assert call(project, "bisect", code=2)[1] is None
