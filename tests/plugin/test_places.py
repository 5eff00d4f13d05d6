"""A failure names the statement of the test and the line of the project that it happened at."""

import pytest

from tests.support import supervised

pytestmark = pytest.mark.slow


def failures_of(project):
    run = supervised.run(project)
    return {result.id.rpartition("::")[2]: result.failures[0] for result in run.tests}


def test_a_statement_survives_a_move_and_a_new_layout_and_tells_repeats_apart(project):
    project.add_test("""
        def test_plain():
            assert [1, 2] == ['a'], "some words"
        def test_repeated():
            left = [1]
            assert left
            left.pop()
            assert left
        def check(value):
            assert value
        def test_helper():
            for value in (1, 0):
                check(value)
        def test_no_error():
            with pytest.raises(KeyError):
                pass
        def test_crash():
            os._exit(1)
    """)
    moved = """
        class TestOther:
            def test_moved(self):
                assert [
                    1,  # A comment.
                    2,
                ] == ["a"]
    """
    project.add_test(moved, name="test_other.py")
    assert {name: failure.statement for name, failure in failures_of(project).items()} == {
        "test_plain": "assert [1, 2] == ['a']",
        "test_moved": "assert [1, 2] == ['a']",
        "test_repeated": "assert left  #2",
        "test_helper": "check(value)\nassert value",
        "test_no_error": "with pytest.raises(KeyError):",
        "test_crash": "",
    }


def test_the_place_is_the_innermost_line_of_the_project_outside_any_environment(project):
    project.write("env/lib/site-packages/dep.py", "def fail():\n    raise KeyError\n")
    project.write("mine.py", "import dep\n\ndef work():\n    dep.fail()\n")
    project.write("tests/conftest.py", "import sys; sys.path.append('env/lib/site-packages')")
    project.write("tests/test_a.py", "import mine\ndef test_work():\n    mine.work()\n")
    project.write("tests/test_b.py", "import json\njson.loads('{')\n")
    found = {name: (one.place, one.statement) for name, one in failures_of(project).items()}
    assert found == {
        "test_work": ("mine.py:4", "mine.work()"),
        "tests/test_b.py": ("tests/test_b.py:2", "json.loads('{')"),
    }


def test_a_secret_in_a_statement_is_masked(project, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    project.add_test("def test_it(): assert not 'hunter2hunter2'")
    statement = failures_of(project)["test_it"].statement
    assert statement.startswith("assert not ")
    assert "hunter2" not in statement
