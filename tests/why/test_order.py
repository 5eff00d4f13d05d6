"""Another test as the cause."""

import pytest

from harness.model import Outcome, Result, Verdict
from harness.why.causes.order import ran_before
from tests.support.trials import run
from tests.support.why import add_counter, exit_codes, kinds, only_answer, start, why

VICTIM = "def test_victim(): assert 'A' not in os.environ"


@pytest.fixture(autouse=True)
def started(project):
    start(project)


def test_what_ran_before_a_test_is_what_its_own_process_ran():
    def result(name, worker, started, outcome=Outcome.PASSED):
        return Result(f"t.py::{name}", outcome, Verdict.PASS, worker=worker, started=started)

    results = [
        result("later", 1, 9),
        result("victim", 1, 8),
        result("second", 1, 5),
        result("first", 1, 4),
        result("elsewhere", 0, 6),
        result("crash", 1, 3, Outcome.CRASHED),
        result("in_the_dead_process", 1, 2),
    ]
    assert ran_before(run(*results), "t.py::victim") == ["t.py::first", "t.py::second"]


@pytest.mark.slow
def test_one_polluter_among_3000_tests_takes_at_most_18_runs(project):
    project.is_hasty = False
    project.add_test("""
        @pytest.mark.parametrize("n", range(3000))
        def test_many(n):
            if n == 1234:
                os.environ["A"] = "1"
    """)
    add_counter(project, "test_victim.py")
    project.add_test(
        "def test_victim(): count('runs'); assert not os.getenv('A')", "test_victim.py"
    )
    project.run()

    answer = only_answer(project)

    assert answer["polluters"] == ["tests/test_it.py::test_many[1234]"]
    assert len(project.read("../runs")) - 2 == answer["trials"] <= 18
    assert exit_codes(project, answer) == [1]


@pytest.mark.slow
def test_two_tests_that_pollute_only_together_are_found_with_all_their_victims(project):
    project.add_test("""
        @pytest.mark.parametrize("name", "AxyzB")
        def test_set(name): os.environ[name] = "1"
        @pytest.mark.parametrize("n", range(3))
        def test_victim(n): assert not ("A" in os.environ and "B" in os.environ)
    """)
    project.run()
    answer = only_answer(project)
    assert answer["polluters"] == [f"tests/test_it.py::test_set[{name}]" for name in "AB"]
    assert len(answer["tests"]) == 3


@pytest.mark.slow
@pytest.mark.parametrize("module", ["test_a.py", "test_z.py"])
def test_a_module_that_pollutes_on_import_is_named_and_none_of_its_tests(project, module):
    project.add_test("os.environ['A'] = '1'\ndef test_innocent(): pass", module)
    project.add_test(VICTIM)
    project.run()
    answer = only_answer(project)
    assert answer["polluters"] == [f"tests/{module}"]
    assert exit_codes(project, answer) == [1]


@pytest.mark.slow
@pytest.mark.parametrize("on_import", [False, True])
def test_a_polluter_that_is_red_itself_is_told_from_its_victim(project, on_import):
    if on_import:
        project.add_test("os.environ['A'] = '1'\ndef test_polluter(): assert 1 == 2", "test_z.py")
    else:
        project.add_test("def test_polluter(): os.environ['A'] = '1'; assert 1 == 2")
    project.add_test(VICTIM)
    project.commit()
    project.run()
    assert kinds(why(project)[1]) == {"test_polluter": "always", "test_victim": "order"}


@pytest.mark.slow
def test_pollution_that_strikes_only_at_times_is_found(project):
    add_counter(project)
    project.add_test("""
        def test_innocent(): pass
        def test_polluter():
            if count("polluter") % 2:
                os.environ["A"] = "1"
    """)
    project.add_test(VICTIM)
    project.run()
    assert only_answer(project)["polluters"] == ["tests/test_it.py::test_polluter"]


@pytest.mark.slow
@pytest.mark.parametrize(("file", "args"), [("test_z.py", []), ("test_a.py", ["-k", "needy"])])
def test_a_test_that_passes_only_after_another_gets_what_it_needs(project, file, args):
    project.add_test("def test_idle(): open('written', 'w')", file)
    project.add_test("def test_set_up(): os.environ['A'] = '1'", file)
    project.add_test("def test_other(): pass\ndef test_needy(): assert 'A' in os.environ")
    project.commit()
    project.run("cpu", *args)
    answer = only_answer(project)
    assert (answer["kind"], answer["needs"]) == ("order", [f"tests/{file}::test_set_up"])
    assert exit_codes(project, answer) == [0]
    # A test that the user has left out does not run in the working tree.
    assert (project.root / "written").exists() == (not args)


@pytest.mark.slow
@pytest.mark.parametrize("between", ["\n            assert", " and"])
def test_a_test_that_needs_another_and_was_broken_by_a_commit_gets_the_commit(project, between):
    project.add_test(f"""
        import lib
        def test_set_up(): os.environ["A"] = "1"
        def test_needy():
            assert "A" in os.environ{between} lib.VALUE == 1
    """)
    project.commit()
    project.write("lib.py", "VALUE = 2")
    guilty = project.commit()
    project.run()
    answer = only_answer(project)
    assert answer["commit"] == guilty
    assert exit_codes(project, answer) == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("ignored", ["", "left.cache"])
def test_a_test_that_leaves_a_file_behind_is_the_polluter(project, ignored):
    project.write(".gitignore", f"__pycache__\n.pytest_cache\n{ignored}")
    project.add_test("""
        def test_writes(): open("left.cache", "w")
        def test_idle(): pass
        def test_victim(): assert not os.path.exists("left.cache")
    """)
    project.commit()
    project.run()
    assert only_answer(project)["polluters"] == ["tests/test_it.py::test_writes"]
