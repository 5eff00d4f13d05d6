import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.base.errors import Exit
from harness.model import Gpu, Problem, Shard, Verdict
from harness.reports import save
from harness.runs import store
from harness.runs.merge import merge_runs
from tests.support.runs import failed, make_run, make_shards, passed, write_run

TESTS = [passed(f"test_{n}") for n in range(6)]


@pytest.fixture
def report(cli, tmp_path):
    def run(runs, *flags):
        for index, one in enumerate(runs):
            write_run(tmp_path / "artifacts" / one.environment.suite / str(index), one)
        return cli("report", "artifacts", *flags)

    return run


def with_environment(run, **facts):
    return replace(run, environment=replace(run.environment, **facts))


def test_shards_merge_into_one_green_run_without_a_project(report, tmp_path):
    done = report(make_shards(3, *TESTS), "--out", "merged")
    assert (done.code, done.last_line) == (0, "Green (exit 0): 6 pass")
    written = {path.name for path in (tmp_path / "merged").iterdir()}
    assert written == {"report.json", "junit.xml", "report.html", "report.md"}
    merged = json.loads((tmp_path / "merged/report.json").read_text())
    assert (merged["format"], merged["environment"]["python"]) == (1, "3.12.1")
    assert sorted(test["id"] for test in merged["tests"]) == [test.id for test in TESTS]
    assert len(store.load_run(None, "merged").tests) == 6


def test_the_tests_of_a_missing_shard_are_missing(report, cli):
    done = report(make_shards(3, *TESTS)[:2], "--out", "merged")
    assert done.code == 1
    assert "shard 3/3 is missing" in done.out
    tests = store.load_run(None, "merged").tests
    assert {t.id for t in tests if t.verdict is Verdict.MISSING} == {TESTS[2].id, TESTS[5].id}
    assert cli("report", "merged").code == 1


def test_a_missing_shard_that_had_no_tests_still_fails(report):
    assert report(make_shards(3, *TESTS[:2])[:2]).code == 1


def test_a_shard_given_twice_fails(report):
    shards = make_shards(2, *TESTS)
    done = report([*shards, shards[0]])
    assert done.code == 2
    assert "shard 1/2 was given 2 times" in done.out


def test_a_test_that_ran_in_two_shards_fails_and_keeps_its_worse_result():
    first, second = make_shards(2, *TESTS)
    merged = merge_runs([first, replace(second, tests=(*second.tests, failed("test_0")))])
    assert "1 test ran in more than one shard" in merged.problems[0].message
    assert merged.counts == {Verdict.PASS: 5, Verdict.REGRESSION: 1}


@pytest.mark.parametrize(("fact", "word"), [("commit", "commit"), ("lock_text", "lock")])
def test_shards_of_different_things_fail(report, fact, word):
    first, second = make_shards(2, *TESTS)
    done = report([first, with_environment(second, **{fact: "other"})])
    assert done.code == 2
    assert f"disagree on the {word}" in done.out


def test_shards_that_collected_different_tests_fail(report):
    first, second = make_shards(2, *TESTS)
    done = report([first, replace(second, tests=(*second.tests, passed("test_extra")))])
    assert done.code == 2
    assert "collected different tests: tests/test_it.py::test_extra" in done.out


def test_a_module_that_no_shard_can_import_is_one_regression():
    module = failed("tests/test_bad.py", raises="ImportError")
    merged = merge_runs(replace(s, tests=(*s.tests, module)) for s in make_shards(2, *TESTS))
    assert (merged.problems, merged.counts[Verdict.REGRESSION]) == ([], 1)


def test_a_shard_on_a_bad_machine_makes_it_the_machines_problem(report):
    first, _ = make_shards(2, *TESTS)
    dead = make_run(shard=Shard(2, 2), runner="gpu-7", problems=(Problem("no GPU", Exit.MACHINE),))
    done = report([first, dead])
    assert done.code == 3
    assert done.last_line.endswith("shard 2/2 on gpu-7: no GPU")


@settings(max_examples=60)
@given(st.integers(1, 4), st.lists(st.integers(0, 3), min_size=1, max_size=6))
def test_shards_are_green_exactly_when_each_is_there_once(count, picks):
    shards, picks = make_shards(count, *TESTS), [pick % count for pick in picks]
    merged = merge_runs(shards[pick] for pick in picks)
    assert (merged.exit_code == Exit.OK) == (sorted(picks) == list(range(count)))
    assert merged.counts.total() == len(TESTS)


def test_complete_sets_of_shards_on_two_gpus_are_two_columns():
    sets = [make_shards(2, *TESTS, gpus=(Gpu("0", name, "", 1, 1),)) for name in ("T4", "H100")]
    merged = merge_runs(sets[0] + sets[1])
    assert list(merged.runs) == ["cpu-3.12 (T4)", "cpu-3.12 (H100)"]
    assert merged.exit_code == Exit.OK


def test_an_expected_job_that_left_no_report_is_not_green(report, cli):
    runs = [make_run(*TESTS), make_run(*TESTS, suite="my-gpu", cuda=12)]
    assert report(runs, "--expect", "cpu,my-gpu-3.12-cuda12", "--expect", "cpu-3.12").code == 0
    for job in ("cpu-3.13", "my-gpu-3.12-cuda13", "docs"):
        done = report(runs, "--expect", job, "--out", "merged")
        assert done.code == 1
        assert f"no run of {job} was given" in done.out
        assert "<error" in store.locate(None, "merged")[0].with_name("junit.xml").read_text()
        assert cli("report", "merged").code == 1


def test_every_suite_and_python_of_the_project_can_be_expected(project, home, cli):
    project.configure(pythons=["3.11", "3.12"])
    save.save_run(home, make_run(*TESTS))
    assert cli("report").code == 0
    assert "no run of cpu-3.11" in cli("report", "--expect-all").last_line


def test_expected_jobs_must_be_of_one_commit(report):
    runs = [make_run(*TESTS, commit="a" * 40), make_run(*TESTS, python="3.13.0", commit="b" * 40)]
    assert report(runs).code == 0
    assert report(runs, "--expect", "cpu").code == 2


def test_an_empty_folder_or_report_is_not_green(report, cli, tmp_path):
    (tmp_path / "artifacts").mkdir()
    assert cli("report", "artifacts").code == 2
    assert report([make_run()]).code == 2


def test_an_earlier_merge_among_the_inputs_is_not_counted(report, cli, tmp_path):
    shards = make_shards(2, *TESTS)
    for _ in range(2):
        assert report(shards, "--out", "artifacts/all").last_line == "Green (exit 0): 6 pass"
    assert cli("report", "artifacts", "artifacts/cpu/0").last_line == "Green (exit 0): 6 pass"
    shutil.rmtree(tmp_path / "artifacts/cpu")
    assert cli("report", "artifacts", "--out", "artifacts/all").code == 2


def test_runs_are_found_in_a_zip_and_under_dot_harness_and_counted_once(cli, tmp_path):
    first, second = make_shards(2, *TESTS)
    write_run(tmp_path / "jobs/1/out", first)
    write_run(tmp_path / "jobs/1/.harness/runs" / first.id, first)
    write_run(tmp_path / "jobs/2/.harness/runs" / second.id, second)
    shutil.make_archive(tmp_path / "artifacts", "zip", tmp_path / "jobs")
    (tmp_path / "jobs/loop").symlink_to(tmp_path / "jobs")
    for ref in ("jobs", "artifacts.zip"):
        assert cli("report", ref).last_line == "Green (exit 0): 6 pass"
    (tmp_path / "artifacts.zip").write_text("<html>Sign in</html>")
    assert "artifacts.zip can't be unpacked" in cli("report", "artifacts.zip").err


def test_real_shards_merge_into_the_result_of_the_whole_run(project):
    project.configure(workers=0)
    project.add_test("@pytest.mark.parametrize('n', range(3))\ndef test_a(n): pass")
    project.add_test("import nowhere", "test_bad.py")
    project.add_test("pytest.importorskip('nowhere')", "test_skipped.py")
    project.add_broken(test="tests/test_bad.py")
    first, second = (project.run("cpu", "--shard", f"{n}/2").folder for n in (1, 2))
    both = project.harness("report", first, second, "--expect-all")
    assert both.stdout.endswith("Green (exit 0): 3 pass, 1 skip, 1 broken\n"), both.output
    alone = project.harness("report", first)
    assert alone.code == 1
    assert "shard 2/2 is missing" in alone.stdout


def test_an_input_is_never_overwritten(report):
    shards = make_shards(2, *TESTS)
    assert "would overwrite" in report(shards, "--out", "artifacts/cpu/0").err
    assert store.load_run(None, "artifacts/cpu/0") == shards[0]


def test_the_matrix_shows_each_red_test_in_each_run(report):
    done = report(
        [
            make_run(failed("test_a"), python="3.10.2", packages={"numpy": "2.5"}),
            make_run(passed("test_a"), python="3.9.1", packages={"numpy": "2.4"}),
            make_run(passed("test_b"), suite="gpu", gpus=(Gpu("0", "H100", "", 1, 1),)),
        ]
    )
    lines = [line.split() for line in done.out.splitlines()]
    assert [line[1] for line in lines[2:5]] == ["cpu-3.9", "cpu-3.10", "gpu-3.12"]
    assert "H100" in lines[4]
    assert ["tests/test_it.py::test_a", "pass", "FAILED", "-"] in lines
    assert "fails only with Python 3.10, with numpy 2.5" in done.out
    assert "rerun: harness run cpu --python 3.10 --" in done.out


def test_rejudging_applies_todays_ledger_and_leaves_the_run_alone(project, home, cli):
    run = make_run(failed("test_a"), passed("test_b"))
    save.save_run(home, run)
    project.add_broken(test="tests/test_it.py::test_a")
    assert cli("report", run.id).code == 1
    assert cli("report", run.id, "--rejudge").last_line == "Green (exit 0): 1 pass, 1 broken"
    project.add_broken(test="tests/test_it.py::test_b")
    assert "1 fixed" in cli("report", "--ledger", "known-broken.yaml").last_line
    assert cli("report", "--ledger", "typo.yaml").code == 2
    assert store.last_run(home) == run


def test_markdown_goes_to_a_file_or_alone_to_stdout(report, tmp_path):
    runs = [make_run(failed("test_a"))]
    alone = report(runs, "--markdown", "-")
    assert (alone.code, alone.out[:5]) == (1, "**Red")
    report(runs, "--markdown", "summary.md")
    assert (tmp_path / "summary.md").read_text() == alone.out
