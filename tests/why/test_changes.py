"""A commit, uncommitted changes or a dependency as the cause, and tests that never passed."""

import pytest

from tests.support.bumps import call, check, publish
from tests.support.index import source_tree
from tests.support.why import add_value_test, exit_codes, filler, only_answer, set_value, start

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def started(project):
    start(project)


@pytest.fixture
def locked(project, index):
    project.env = dict(index.env, GIT_ALLOW_PROTOCOL="file")


def explained(project):
    return only_answer(project, "--use-installed")


def test_a_test_written_today_finds_the_old_commit_that_it_shows_up(project):
    project.add_test("def test_other(): pass", "test_other.py")
    filler(project, 3)
    set_value(project, 2)
    guilty = project.commit()
    filler(project, 2)
    project.write("tests/unit/helper.py", "EXPECTED = 1")
    project.write(
        "tests/unit/test_new.py",
        "import lib, helper\ndef test_new(): assert lib.VALUE == helper.EXPECTED",
    )
    answer = explained(project)
    assert answer.get("commit") == guilty, answer["output"]
    assert exit_codes(project, answer) == [0, 1]


def test_a_test_that_needs_todays_fixture_gets_todays_suite(project):
    project.write("tests/conftest.py", "")
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1")
    project.add_test("import lib\ndef test_new(one): assert lib.VALUE == one")
    project.commit()
    assert explained(project)["commit"] == guilty


def test_where_todays_test_cannot_run_the_commits_own_is_followed_through_its_move(project):
    padding = "".join(f"# line {number} stays the same\n" for number in range(20))
    project.write(
        "tests/test_old.py", f"{padding}import lib\ndef test_value(): assert lib.VALUE == 1"
    )
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.git("mv", "lib.py", "core.py")
    project.git("rm", "-q", "tests/test_old.py")
    project.write(
        "tests/new/test_it.py", f"{padding}import core\ndef test_value(): assert core.VALUE == 1"
    )
    project.commit()
    answer = explained(project)
    assert answer["commit"] == guilty
    assert exit_codes(project, answer) == [0, 1]


def test_a_test_that_was_split_off_is_followed_by_name_and_never_to_a_namesake(project):
    project.write("tests/test_namesake.py", "def test_value(): pass")
    add_value_test(project, "test_all.py")
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.git("mv", "lib.py", "core.py")
    project.write("tests/test_all.py", "def test_stays(): pass")
    project.add_test("import core\ndef test_value(): assert core.VALUE == 1")
    project.commit()
    flags = ("--good", f"{guilty}^", "--use-installed", "--", "tests/test_it.py")
    assert call(project, "bisect", *flags)[1]["culprits"][0]["commit"] == guilty


def test_a_commit_that_broke_the_test_itself_is_named_although_a_stride_leaps_over_its_passes(
    project,
):
    project.add_test("def test_other(): pass", "test_other.py")
    filler(project, 3)
    add_value_test(project)
    project.commit()
    add_value_test(project, expected=3)
    guilty = project.commit()
    filler(project, 2)
    answer = explained(project)
    assert answer["commit"] == guilty
    assert "The mistake may be in the test." in answer["proof"][0]


@pytest.mark.parametrize("was_deliberate", [True, False])
def test_an_edit_that_asks_for_old_behaviour_is_blamed_only_if_a_test_had_pinned_the_new(
    project, was_deliberate
):
    project.write("tests/test_it.py", "import lib\ndef test_value(): assert lib.VALUE")
    if was_deliberate:
        add_value_test(project, expected=1)
    project.commit()
    set_value(project, 2)
    if was_deliberate:
        add_value_test(project, expected=2)
    changed = project.commit()
    filler(project, 1)
    add_value_test(project, expected=1)
    edited = project.commit()
    assert explained(project)["commit"] == (edited if was_deliberate else changed)


def test_only_the_uncommitted_files_that_it_takes_are_named(project):
    project.add_test("import lib, more\ndef test_sum(): assert lib.VALUE + more.VALUE < 4")
    project.write("more.py", "VALUE = 1")
    project.write("gone.txt", "")
    project.commit()
    set_value(project, 2)
    project.write("more.py", "VALUE = 2")
    project.write("notes.txt", "")
    (project.root / "gone.txt").unlink()
    answer = explained(project)
    assert (answer["kind"], answer["files"]) == ("uncommitted", ["lib.py", "more.py"])


def test_a_test_that_never_passed_blames_no_commit_and_says_how_far_it_was_tried(project):
    project.add_test("def test_other(): pass", "test_other.py")
    filler(project, 4)
    project.write("feature.py", "VALUE = 2")
    project.add_test("import feature\ndef test_new(): assert feature.VALUE == 1")
    added = project.commit()
    filler(project, 3)
    answer = explained(project)
    assert (answer["kind"], answer["oldest"], answer["commits_back"]) == ("always", added, 3)


def test_a_commit_that_stops_skipping_a_broken_test_is_not_blamed(project):
    skip = "import lib\n@pytest.mark.skipif(lib.VALUE == 1, reason='off')\n"
    project.add_test(f"def test_other(): pass\n{skip}def test_it(): assert 1 == 2")
    project.commit()
    set_value(project, 2)
    project.commit()
    answer = explained(project)
    assert answer["kind"] == "always" and "it gives no answer: off" in answer["proof"][0]


def test_a_commit_that_mends_a_listed_test_is_not_said_to_break_it(project):
    add_value_test(project, expected=2)
    project.add_broken(test="*::test_value")
    project.commit()
    set_value(project, 2)
    fix = project.commit("Mend")
    answer = explained(project)
    assert answer["headline"] == f"A commit: commit {fix[:12]} (Mend) mended it."
    assert "harness broken prune" in answer["advice"][0]


def test_ids_that_hold_the_checkouts_path_are_followed(project):
    project.add_test("""
        import lib
        @pytest.mark.parametrize("file", [__file__, lib.__file__])
        def test_file(file): assert file == __file__ or lib.VALUE == 1
    """)
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    answer = explained(project)
    assert answer["commit"] == guilty
    assert answer["tests"] == [f"tests/test_it.py::test_file[{project.root}/lib.py]"]


def test_history_from_before_adoption_runs_on_todays_config_and_lock(project, locked):
    (project.root / "harness.yaml").unlink()
    add_value_test(project)
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.configure()
    project.harness("lock")
    project.commit("Adopt the harness")
    answer = only_answer(project)
    assert answer["commit"] == guilty
    assert exit_codes(project, answer) == [0, 1]


def test_a_commit_that_uses_what_an_earlier_upgrade_took_away_is_blamed_and_not_the_package(
    project, index, locked
):
    publish(index, "alpha", ["1"])
    project.configure(requires=["alpha"])
    project.harness("lock")
    project.write("lib.py", "VALUE = 1")
    add_value_test(project)
    project.commit()
    publish(index, "alpha", bad=["2"])
    project.harness("lock", "--upgrade")
    project.commit("Upgrade")
    project.write("lib.py", "import alpha\nVALUE = int(alpha.OK)")
    guilty = project.commit()
    assert only_answer(project)["commit"] == guilty


def test_an_upgrade_that_is_not_committed_gets_its_release(project, index, locked):
    publish(index, "alpha", ["1"])
    project.configure(requires=["alpha"])
    project.add_test(check("alpha"))
    project.harness("lock")
    project.commit()
    publish(index, "alpha", ["2"], ["3", "4"])
    project.harness("lock", "--upgrade")
    answer = only_answer(project)
    assert (answer["kind"], answer["package"], answer["first_bad"]) == ("dependency", "alpha", "3")


def test_a_project_that_no_longer_builds_gets_the_commit(project, locked):
    def write(buildable):
        for name, data in source_tree(
            "mine", "1", {"mine/__init__.py": ""}, buildable=buildable
        ).items():
            project.write(name, data.decode())

    write(buildable=True)
    project.configure(project={"path": ".", "editable": False})
    project.add_test("def test_it(): import mine")
    assert project.harness("lock").code == 0
    project.commit()
    write(buildable=False)
    guilty = project.commit()
    filler(project, 1)
    answer = only_answer(project)
    assert answer.get("commit") == guilty, answer["output"]


def test_a_run_as_the_good_end_stops_the_history_as_its_commit_does(project):
    project.add_test("def test_other(): pass", "test_other.py")
    project.commit()
    set_value(project, 2)
    project.commit()
    filler(project, 1)
    good = project.run().folder
    add_value_test(project)
    project.commit()
    # Today's test fails at the good end too, and the commit that broke it lies before that.
    assert only_answer(project, "--use-installed", "--good", good, code=1)["kind"] == "unknown"


def test_an_old_commit_whose_submodule_is_gone_is_passed_over(project):
    project.write(".gitmodules", '[submodule "t"]\npath = t\nurl = ./gone.git\n')
    project.commit()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},t")
    project.git("commit", "-q", "--amend", "--no-edit")
    project.git("rm", "-q", ".gitmodules")
    add_value_test(project)
    filler(project, 2)
    add_value_test(project, expected=2)
    guilty = project.commit()
    answer = explained(project)
    assert (answer["commit"], "submodules" in answer["output"]) == (guilty, True)
