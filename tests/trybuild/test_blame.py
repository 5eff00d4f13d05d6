"""`harness try` charges the branch only with what the target does not do in the same conditions."""

import pytest

from tests.support.index import source_tree
from tests.support.project import XDIST_ALONE

pytestmark = pytest.mark.slow

BROKEN, OLD, FLAKY = "broken by the branch\n", "already red on", "flaky, and not seen"
#: A test can ask which side it runs on, and how often it has run there.
SIDES = """
    import os, pathlib
    SIDE = "merge" if os.path.exists("README") else "target"
    def turn(name):
        path = pathlib.Path(os.environ["TURNS"], f"{name}-{SIDE}")
        with path.open("a") as file:
            file.write("x")
        return path.stat().st_size
"""


@pytest.fixture
def try_branch(project, tmp_path):
    """Give a function that commits the project, and tries a branch that writes or removes files."""
    project.write("tests/sides.py", SIDES)

    def call(files=None, *args):
        project.commit()
        project.git("switch", "-qc", "topic")
        for path, text in {"README": "", **(files or {})}.items():
            if text is None:
                (project.root / path).unlink()
            else:
                project.write(path, text)
        project.commit()
        env = XDIST_ALONE | {"TURNS": tmp_path}
        return project.harness("try", *(args or ["--use-installed"]), env=env)

    return call


def listed(called, title):
    """Return the names of the tests in a section of the answer."""
    lines = called.stdout.partition(title)[2].partition("\n\n")[0].splitlines()
    return {line.partition("::")[2].partition(": ")[0] for line in lines if "::" in line}


def test_tests_that_are_red_only_after_another_are_old_even_with_a_stored_run(project, try_branch):
    project.add_test("""
        HELD = []
        def test_polluter(): HELD.append(1)
        @pytest.mark.parametrize("number", range(9))
        def test_victim(number): assert not HELD
        def test_crash():
            if HELD: os._exit(1)
    """)
    called = try_branch()
    again = project.harness("try", "--use-installed")
    for one in (called, again):
        assert one.stdout.endswith("0 tests broken by the branch, 10 already red.\n")


def test_another_assertion_is_the_branchs_and_another_line_file_or_value_is_not(
    project, try_branch
):
    tests = """
        from sides import SIDE
        def test_earlier():
            assert SIDE == "target"
            assert False
        def test_same():
            assert SIDE == "neither"
    """
    moved = "def test_moved(): assert 1 == 2"
    project.write("tests/test_it.py", tests)
    project.write("tests/test_old.py", moved)
    changes = {"tests/test_it.py": f"\n\n{tests}", "tests/test_old.py": None}
    called = try_branch(changes | {"tests/test_new.py": moved})
    assert listed(called, BROKEN) == {"test_earlier"}
    assert listed(called, OLD) == {"test_same", "test_moved"}


def test_one_lucky_or_unlucky_run_does_not_blame_the_branch(project, try_branch):
    project.add_test("""
        from sides import SIDE, turn
        def test_lucky_target(): assert turn("lucky") % 2 and SIDE == "target"
        def test_unlucky_merge(): assert turn("unlucky") > 1 or SIDE == "target"
    """)
    called = try_branch()
    assert listed(called, OLD) == {"test_lucky_target"}
    assert listed(called, FLAKY) == {"test_unlucky_merge"}
    assert called.stdout.endswith("0 tests broken by the branch, 1 already red, 1 flaky.\n")
    assert called.code == 1


def test_a_branch_that_adds_a_polluter_or_removes_a_needed_test_is_blamed(project, try_branch):
    project.write("tests/test_a.py", "import os\ndef test_sets(): os.environ['NEEDED'] = '1'")
    project.add_test("""
        def test_needs(): assert "NEEDED" in os.environ
        def test_victim(): assert "DIRT" not in os.environ
    """)
    called = try_branch({"tests/test_a.py": "import os\ndef test_new(): os.environ['DIRT'] = '1'"})
    assert listed(called, BROKEN) == {"test_needs", "test_victim"}


def test_the_target_gets_the_seed_and_the_workers_of_the_merge(project, try_branch):
    conftest = """
        import os
        def pytest_addoption(parser):
            parser.addoption("--dice-seed", default="1" if os.path.exists("README") else "2")
    """
    project.write("tests/conftest.py", conftest)
    project.add_test("""
        def test_seed(request): assert request.config.getoption("--dice-seed") == "2"
        def test_workers(): assert "PYTEST_XDIST_WORKER" not in os.environ
    """)
    config = project.read("harness.yaml") + "    workers: 1\n"
    called = try_branch({"harness.yaml": config})
    assert listed(called, OLD) == {"test_seed", "test_workers"}


def test_a_seed_that_gives_the_target_another_order_does_not_blame_the_branch(project, try_branch):
    conftest = """
        def pytest_addoption(parser): parser.addoption("--shuffle-seed", default="1")
        def pytest_collection_modifyitems(items):
            if len(items) % 2: items.reverse()
    """
    project.write("tests/conftest.py", conftest)
    project.add_test("""
        HELD = []
        def test_victim(): assert not HELD
        def test_polluter(): HELD.append(1)
    """)
    called = try_branch({"tests/test_new.py": "def test_new(): pass"})
    assert listed(called, OLD) == {"test_victim"}
    assert "red there in some orders of the tests" in called.stdout


def test_a_seed_of_a_plugin_that_the_branch_adds_does_not_stop_the_target(project, try_branch):
    project.add_test("def test_old(): assert False")
    conftest = "def pytest_addoption(parser): parser.addoption('--dice-seed', default='1')"
    assert listed(try_branch({"tests/conftest.py": conftest}), OLD) == {"test_old"}


def test_a_setup_command_that_fails_only_after_the_merge_is_the_branchs(project, try_branch):
    project.configure(setup=["test ! -e README"])
    project.add_test("def test_it(): pass")
    called = try_branch()
    assert "The merge is red: 1 suite broken by the branch." in called.stdout
    assert "gone" not in called.stdout


@pytest.mark.parametrize(
    ("target_builds", "code", "said"),
    [(True, 1, "The merge is red: 1 suite broken by the branch."), (False, 2, " either.")],
)
def test_a_project_that_no_longer_builds_is_the_branchs_only_if_the_target_builds(
    project, try_branch, index, target_builds, code, said
):
    project.env = index.env
    for path, content in source_tree("mine", "1", buildable=target_builds).items():
        project.write(path, content.decode())
    metadata = '[project]\nname = "mine"\nversion = "1"\n'
    project.write("pyproject.toml", project.read("pyproject.toml") + metadata)
    project.configure(project={"path": ".", "editable": False})
    project.add_test("def test_it(): import mine")
    assert project.harness("lock").code == 0
    backend = source_tree("mine", "1", buildable=False)["backend.py"].decode()
    called = try_branch({"backend.py": backend}, "--suite", "cpu")
    assert (called.code, said in called.output) == (code, True), called.output
    assert "this release does not build" in called.output
