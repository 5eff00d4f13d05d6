"""`harness why` as users run it: which run it takes, what it writes, and how it stops."""

import json
import shutil
import subprocess

import pytest

from tests.support.bumps import check, publish
from tests.support.project import Sandbox
from tests.support.why import (
    add_counter,
    add_value_test,
    exit_codes,
    filler,
    kinds,
    only_answer,
    set_value,
    start,
    why,
)

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def started(project):
    start(project)


def clone(project, *flags):
    """Return a fresh clone of a project, which has none of its stored runs."""
    other = Sandbox(project.root.parent / "clone")
    shutil.rmtree(other.root)
    subprocess.run(["git", "clone", "-q", *flags, project.root.as_uri(), other.root], check=True)
    other.env, other.is_hasty = project.env, project.is_hasty
    return other


def test_five_causes_at_once_get_five_answers_in_a_fresh_clone(project, index):
    project.is_hasty = False
    project.env = dict(index.env, GIT_ALLOW_PROTOCOL="file")
    publish(index, "alpha", ["1", "2"])
    project.configure(requires=["alpha"], constraints=["alpha<2"])
    project.harness("lock")
    add_value_test(project, "test_lib.py")
    project.add_test(check("alpha"), "test_dependency.py")
    add_counter(project, "test_chance.py")
    project.add_test("def test_chance(): assert count('chance') % 3 != 1", "test_chance.py")
    project.add_test("def test_victim(): assert 'LEFT' not in os.environ", "test_victim.py")
    project.commit("Start")
    set_value(project, 2)
    guilty = project.commit("Change the value")
    publish(index, "alpha", bad=["3", "4"])
    project.configure(requires=["alpha"])
    project.harness("lock", "--upgrade")
    bump = project.commit("Upgrade")
    project.add_test("def test_polluter(): os.environ['LEFT'] = '1'", "test_polluter.py")
    project.add_test("def test_wrong(): assert 1 + 1 == 3", "test_wrong.py")
    project.commit("Add two tests")
    filler(project, 2)
    fresh = clone(project)

    output, found = why(fresh)

    assert kinds(found) == {
        "test_alpha": "dependency",
        "test_value": "commit",
        "test_chance": "flaky",
        "test_victim": "order",
        "test_wrong": "always",
    }
    answers = {answer["kind"]: answer for answer in found["answers"]}
    release = answers["dependency"]
    assert (release["package"], release["last_good"], release["first_bad"]) == ("alpha", "2", "3")
    assert f"The pin moved in commit {bump[:12]} (Upgrade)." in release["proof"]
    assert release["upstream_report"].startswith("# Regression: alpha 3\n")
    assert answers["commit"]["commit"] == guilty
    assert answers["order"]["polluters"] == ["tests/test_polluter.py::test_polluter"]
    assert answers["flaky"]["interval"][0] < 1 / 3 < answers["flaky"]["interval"][1]
    assert answers["always"]["commits_back"] == 5
    assert exit_codes(fresh, release) == exit_codes(fresh, answers["commit"]) == [0, 1]
    assert fresh.git("status", "--porcelain") == ""
    assert len(output.split("\nWhat to do\n")[1].split("\nno stored run")[0].splitlines()) >= 5
    assert project.read("../why/why.md").count("\n### ") == 6


def test_a_green_run_has_nothing_to_explain_and_an_edit_since_is_run_first(project):
    add_value_test(project)
    project.commit()
    project.run()
    output, found = why(project)
    assert (found["answers"], found["trials"]) == ([], 0)
    assert "nothing to explain" in output and "is run first" not in output

    set_value(project, 2)
    assert only_answer(project)["files"] == ["lib.py"]


def test_a_red_run_is_hidden_by_no_green_one_and_is_repeated_with_its_flags(project):
    project.add_test("import warnings\ndef test_warns(): warnings.warn('old')")
    project.commit()
    project.run("cpu", "--", "-W", "error")
    project.run()
    # The pass had other arguments, so it does not put the failure down to the machine either.
    assert kinds(why(project, code=1)[1]) == {"test_warns": "unknown"}

    project.run("cpu", "--", "-W", "error")
    project.commit("Nothing")
    output, found = why(project, code=1)
    assert "is run first" in output and kinds(found) == {"test_warns": "unknown"}


def test_an_artifact_is_explained_on_its_own_commit_in_a_clone_that_has_moved_on(project):
    add_value_test(project)
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    artifact = shutil.make_archive(project.root.parent / "artifact", "zip", project.run().folder)
    set_value(project, 1)
    project.commit("Mend it")
    fresh = clone(project)

    answer = only_answer(fresh, artifact)

    assert (answer["kind"], answer["commit"]) == ("commit", guilty)
    assert exit_codes(fresh, answer) == [0, 1]


def test_a_failure_of_code_that_is_not_here_gets_no_confirmed_cause(project):
    add_value_test(project)
    project.commit()
    fresh = clone(project)
    set_value(project, 2)
    lost = project.commit()

    answer = only_answer(fresh, project.run().folder, code=1)

    assert (answer["kind"], answer["advice"]) == ("unknown", [f"Run `git fetch origin {lost}`."])
    set_value(fresh, 3)
    answer = only_answer(fresh, project.run().folder, code=1)
    assert (answer["kind"], answer["confirmed"]) == ("uncommitted", False)


def test_artifacts_that_lack_a_shard_are_not_green(project):
    project.add_test("def test_a(): pass\ndef test_b(): pass")
    project.commit()
    answer = only_answer(project, project.run("cpu", "--shard", "1/2").folder, code=1)
    assert answer["kind"] == "unknown" and "2/2" in answer["headline"]


def test_a_shallow_clone_does_not_say_that_a_test_never_passed(project):
    add_value_test(project)
    project.commit()
    set_value(project, 2)
    filler(project, 2)
    answer = only_answer(clone(project, "--depth=1"), "--use-installed", code=1)
    assert answer["kind"] == "unknown" and "--unshallow" in answer["advice"][0]


@pytest.mark.parametrize(("signal", "code"), [("SIGINT", 130), ("SIGALRM", 1)])
def test_ctrl_c_and_the_budget_give_the_suspect_and_the_next_call_goes_on(project, signal, code):
    """The test itself sends the signal, at a count of runs, so that no clock is involved."""
    project.is_hasty = False
    add_counter(project)
    project.add_test(f"""
        def test_value():
            import lib, signal
            if count("runs") == 14:
                os.kill(os.getppid(), signal.{signal})
                time.sleep(60)
            assert lib.VALUE == 1
    """)
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.run()

    output, found = why(project, "--budget", 3600, code=code)
    [suspect] = found["answers"]
    assert (suspect["kind"], suspect["commit"], suspect["confirmed"]) == ("commit", guilty, False)
    assert found["stopped"] == ("budget" if code == 1 else "interrupt")
    assert "(Unconfirmed)" in output and "(Unconfirmed" in project.read("../why/why.md").replace(
        "\\", ""
    )

    answer = only_answer(project)
    assert (answer["commit"], answer["confirmed"]) == (guilty, True)
    assert (
        len(project.read("../runs")) == answer["trials"] + 2
    )  # the red run, and the one cut short


def test_a_test_that_the_user_kept_out_is_never_run(project):
    add_counter(project)
    project.add_test("def test_live(): count('live')\ndef test_red(): assert 0")
    project.commit()
    project.run("cpu", "-k", "not live")
    assert only_answer(project)["kind"] == "always"
    assert not (project.root.parent / "live").exists()


def test_a_strangers_report_can_run_no_program_and_pass_no_argument(project):
    add_value_test(project, expected=2)
    project.commit()
    called = project.run()
    report, trap = called.report, project.write("../trap", "#!/bin/sh\ntouch ../sprung\n")
    trap.chmod(0o755)
    report["id"], report["pytest_args"] = "20260101-000000-cpu-0000", ["--junitxml=../sprung"]
    report["environment"]["interpreter"] = str(trap)
    path = project.write("../theirs/report.json", json.dumps(report))

    assert only_answer(project, path)["kind"] == "always"
    assert not (project.root.parent / "sprung").exists()


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--budget", "0"], "--budget can't be 0"),
        (["--budget", "nan"], "--budget can't be nan"),
        (["--suite", "cpuu"], "did you mean 'cpu'?"),
        (["nothing"], "there is no run, folder or file 'nothing'"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_earlier_answer(project, args, said):
    project.write("../why/why.json", '{"summary": "", "trials": 0, "answers": []}')
    output, found = why(project, *args, code=2)
    assert said in output and found is None
