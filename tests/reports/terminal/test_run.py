import re

import pytest

from harness.base.errors import Exit
from harness.model import Drift, Gpu, Listed, Outcome, Problem, Shard
from harness.reports import terminal
from tests.support.runs import broken, failed, fixed, make_run, missing, passed, skipped


@pytest.fixture
def printed(capsys):
    def show(*tests, **fields):
        terminal.print_run(make_run(*tests, **fields), None)
        return capsys.readouterr().out

    return show


def test_the_header_names_python_lock_gpu_driver_and_key_packages(printed):
    text = printed(
        passed("test_a"),
        lock="lockfiles/py3.12/gpu-cuda13.txt",
        gpus=(Gpu("0", "H100", "9.0", 1, 1), Gpu("1", "H100", "9.0", 1, 1)),
        driver="580.1",
        packages={"cupy-cuda13x": "14.2.0", "numpy": "2.5.0", "pluggy": "1.6"},
    )
    for fact in ("3.12.1", "gpu-cuda13.txt", "2 x H100", "580.1", "cupy-cuda13x 14.2.0, numpy"):
        assert fact in text
    assert "pluggy" not in text
    assert text.endswith("Green (exit 0): 1 pass\n")


def test_the_table_nests_folder_file_and_function(printed):
    text = printed(
        passed("t/unit/test_a.py::test_x[a/b::c]", duration=1.0),
        failed("t/unit/test_a.py::test_x[2]"),
        failed("t/unit/test_a.py::TestY::test_z", raises="KeyError"),
        broken("t/unit/test_b.py::test_w"),
    )
    table = """
                Pass  Broken  Fail  Error  Total  Time
cpu                1       1     1      1      4  1.0s
  t/unit/          1       1     1      1      4  1.0s
    test_a.py      1             1      1      3  1.0s
      TestY                             1      1  0.0s
        test_z                          1      1  0.0s
      test_x       1             1             2  1.0s
    test_b.py              1                   1  0.0s
      test_w               1                   1  0.0s
"""
    assert table in text


def test_a_long_table_folds_the_green_and_opens_the_red(printed):
    many = [passed(f"t/d{n % 20}/test_{n % 600}.py::test_{n % 6000}[{n}]") for n in range(60_000)]
    text = printed(*many, failed("t/d7/test_247.py::test_guilty"))
    assert len(text.splitlines()) < 60
    assert re.search(r"\n {8}test_guilty +1 +1 ", text)
    assert "more, all green" in text


def test_thousands_of_distinct_failures_still_fit_a_log(printed):
    letters = str.maketrans("0123456789", "abcdefghij")
    many = [
        failed(f"t/test_{n % 300}.py::test_{n}", f"no {n}".translate(letters), details="x\n" * 500)
        for n in range(3000)
    ]
    text = printed(*many)
    assert len(text.splitlines()) < 2000
    assert "3,000 regressions, 3,000 causes" in text
    assert "2,900 more" in text


def test_regressions_with_one_cause_read_as_one(printed):
    tests = [
        failed(f"test_a[{n}]", f"got {n}", "ValueError", f"trace\nE got {n}", output="said this")
        for n in range(300)
    ]
    text = printed(*tests, failed("test_b", "other", notes=("left a process running",)))
    assert "301 regressions, 2 causes" in text
    assert "1. ValueError: got 0  (300 tests)" in text
    assert text.count("| trace") == text.count("| said this") == 1
    assert "left a process running" in text
    assert text.splitlines()[-1] == "Red, the code's problem (exit 1): 301 regressions"


def test_all_that_is_not_green_is_shown(printed):
    text = printed(
        fixed("test_a", "CuPy lacks it.", line=17),
        missing("test_b", "the run was stopped"),
        failed("test_c", listed=Listed("Old bug.", 5)),
        skipped("test_d"),
        drift=(Drift("gamma", "3.1", "3.1+cpu"),),
        warnings=("an entry has expired",),
        plugin_summary="TOTAL 93%",
    )
    for part in (
        "ledger line 17: CuPy lacks it.",
        "harness broken prune",
        "the run was stopped\n   tests/test_it.py::test_b",
        "now fails differently (ledger line 5: Old bug.)",
        "gamma: locked 3.1, installed 3.1+cpu",
        "an entry has expired",
        "TOTAL 93%",
    ):
        assert part in text


def test_a_machine_problem_leads_and_ends(printed):
    problem = Problem("the GPU fell off the bus", Exit.MACHINE, "use another runner")
    text = printed(failed("test_a", details="a traceback"), problems=(problem,))
    assert text.index("fell off the bus") < text.index("test_a")
    assert "fix: use another runner" in text
    assert "a traceback" not in text
    assert text.endswith("Red, the machine's problem (exit 3): the GPU fell off the bus\n")


def test_the_rerun_command_has_the_runs_flags(printed):
    text = printed(
        failed("test_a[x y]", outcome=Outcome.TIMEOUT),
        **{"suite": "gpu", "cuda": 13, "seed": 7, "use_installed": True, "timeout": 2.5},
        pytest_args=("tests", "--run-slow", "-k", "tests", "./tests/test_it.py", "--lf"),
    )
    assert (
        "rerun: harness run gpu --python 3.12 --cuda 13 --seed 7 --use-installed --timeout 2.5 "
        "-- --run-slow -k tests 'tests/test_it.py::test_a[x y]'\n"
    ) in text


def test_a_failure_that_depends_on_order_is_rerun_among_the_others(printed):
    text = printed(failed("test_a", depends_on_order=True), workers=2, shard=Shard(1, 3))
    assert "passes alone" in text
    assert "rerun: harness run cpu --python 3.12 -n 2 --shard 1/3\n" in text


def test_a_function_whose_cases_all_fail_is_rerun_by_its_name(printed):
    tests = [failed(f"{name}[{n}]") for name in "ab" for n in range(2)]
    text = printed(*tests, passed("b[2]"))
    assert "-- tests/test_it.py::a 'tests/test_it.py::b[0]' 'tests/test_it.py::b[1]'\n" in text


def test_a_long_function_in_a_traceback_is_cut_down_to_the_lines_that_matter(printed):
    source = "".join(f"        step({n})\n" for n in range(100))
    text = printed(
        failed("a", "boom", details=f"x = 1\n\n    def f():\n{source}>       go()\nE boom")
    )
    assert "def f():\n   |         ...\n   |         step(94)" in text
    assert "step(99)\n   | >       go()\n   | E boom" in text
