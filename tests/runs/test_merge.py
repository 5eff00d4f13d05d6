import shutil

from harness.base.errors import Exit
from harness.model import Gpu
from harness.reports import save
from harness.runs import store
from harness.runs.merge import merge_runs
from tests.support.runs import failed, make_run, make_shards, passed, write_run

TESTS = [passed(f"test_{n}") for n in range(6)]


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


def test_markdown_goes_to_a_file_or_alone_to_stdout(report, tmp_path):
    runs = [make_run(failed("test_a"))]
    alone = report(runs, "--markdown", "-")
    assert (alone.code, alone.out[:5]) == (1, "**Red")
    report(runs, "--markdown", "summary.md")
    assert (tmp_path / "summary.md").read_text() == alone.out
