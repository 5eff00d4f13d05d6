"""Chance and the machine as the cause."""

import pytest

from harness.why.causes.chance import Tally
from tests.support.why import add_counter, exit_codes, only_answer, set_value, start


@pytest.fixture(autouse=True)
def started(project):
    start(project)


@pytest.mark.parametrize(
    ("tally", "interval"),
    # These are the examples of Newcombe (1998), Statistics in Medicine 17, 857-872.
    [(Tally(81, 263), (0.255, 0.366)), (Tally(1, 29), (0.006, 0.172)), (Tally(0, 20), (0, 0.161))],
)
def test_the_interval_is_wilsons(tally, interval):
    assert tally.interval == interval


@pytest.mark.slow
def test_a_flaky_test_gets_its_rate_and_an_entry_that_makes_the_run_green(project):
    add_counter(project)
    project.add_test("def test_first(): pass\ndef test_dice(): assert count('dice') % 2 == 0")
    project.commit()
    project.run()

    answer = only_answer(project)

    assert (answer["kind"], answer["rate"]) == ("flaky", 0.5)
    project.write("known-broken.yaml", answer["ledger_entry"])
    assert [project.run().verdicts["test_dice"] for _ in range(2)] == ["flaky", "flaky"]


@pytest.mark.slow
def test_the_seed_that_decides_is_named(project):
    project.add_test("def test_seed(request): assert request.config.option.harness_seed != 7")
    project.commit()
    project.run("cpu", "--seed", 7)
    answer = only_answer(project)
    assert (answer["kind"], answer["seed"]) == ("flaky", 7)
    assert exit_codes(project, answer) == [0, 1]


@pytest.mark.slow
def test_a_change_is_named_before_a_seed_with_which_the_test_has_passed(project):
    project.add_test("""
        import lib
        def test_seed(request): assert lib.VALUE == 1 or request.config.option.harness_seed
    """)
    project.commit()
    project.run()
    set_value(project, 2)
    assert only_answer(project)["files"] == ["lib.py"]


@pytest.mark.slow
def test_one_lucky_pass_in_history_does_not_hide_the_commit(project):
    project.is_hasty = False
    add_counter(project)
    project.add_test(f"""
        def test_it():
            import lib
            is_lucky = os.getcwd() != {str(project.root)!r} and count("in-checkouts") == 1
            assert lib.VALUE == 1 or is_lucky
    """)
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.commit("Nothing")
    assert only_answer(project, "--use-installed")["commit"] == guilty


@pytest.mark.slow
def test_a_commit_that_made_a_test_flaky_is_named_with_the_rate(project):
    project.is_hasty = False
    add_counter(project)
    project.add_test(
        "def test_it():\n    import lib\n    assert count(f'v{lib.VALUE}') % lib.VALUE == 0"
    )
    project.commit()
    project.run()
    set_value(project, 2)
    guilty = project.commit()
    project.run()
    answer = only_answer(project)
    assert (answer["kind"], answer["commit"]) == ("commit", guilty)
    assert 0.3 < answer["rate"] < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("red_is_here", [False, True])
def test_the_same_code_and_pins_passing_elsewhere_is_the_machine(project, red_is_here):
    project.add_test("def test_disk(): assert 'SICK' not in os.environ")
    project.commit()
    sick = {"SICK": "1", "CI_RUNNER_DESCRIPTION": "gpu-7"}
    if red_is_here:
        project.run()
    red = project.run(env=sick)

    answer = only_answer(project, red.folder, env=sick if red_is_here else None)

    assert answer["kind"] == "machine"
    assert "runner is gpu-7 where it fails" in answer["proof"][1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "said"), [("old.so", "git clean -ndX"), ("old.cfg", "remove old.cfg.")]
)
def test_a_file_that_git_ignores_blames_no_commit(project, name, said):
    project.write(".gitignore", "__pycache__\nold.*\n")
    project.add_test(f"def test_it(): assert not os.path.exists({name!r})")
    project.commit()
    project.write(name, "")
    project.write("old.txt", "")
    project.run()
    answer = only_answer(project)
    assert answer["kind"] == "machine" and said in answer["advice"][0]


@pytest.mark.slow
def test_a_check_that_fails_is_the_machine(project, gpus):
    project.add_test("def test_it(device): device.compute()")
    gpus.dead.touch()
    assert project.run("gpu").code == 3
    answer = only_answer(project, "--use-installed")
    assert (answer["kind"], answer["trials"]) == ("machine", 0)


@pytest.mark.slow
def test_a_failure_that_needs_xdist_is_searched_under_xdist(project):
    project.add_test("""
        import lib
        def test_it(): assert lib.VALUE == 1 or "PYTEST_XDIST_WORKER" not in os.environ
    """)
    project.commit()
    set_value(project, 2)
    guilty = project.commit()
    project.run("cpu", "-n", 1)
    answer = only_answer(project)
    assert answer["commit"] == guilty
    assert exit_codes(project, answer) == [0, 1]
