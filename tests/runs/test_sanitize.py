"""A run speaks only for its own sanitizer: in merges, in the history, and for `--failed`."""

import pytest

from harness.base.errors import Exit
from harness.model import LockId, Sanitizer, Shard
from harness.runs import latest
from harness.runs.diff import lost_tests
from harness.runs.history import read_history
from harness.runs.merge import merge_runs
from harness.runs.rerun_commands import bisect_flags, run_command
from tests.support.findings import add_overrun, found, gpu_run
from tests.support.runs import broken, passed, write_run

A, B = "tests/test_it.py::a", "tests/test_it.py::b"


def shards(first, second):
    return [
        gpu_run(first, passed("a"), shard=Shard(1, 2, (B,))),
        gpu_run(second, passed("b"), shard=Shard(2, 2, (A,))),
    ]


def test_shards_with_different_sanitizers_are_refused():
    merged = merge_runs(shards("guard", "none"))
    assert merged.exit_code == Exit.INPUT
    assert merged.problems[0].message == "shard 1/2 and shard 2/2 disagree on the sanitizer"


def test_whole_sets_of_shards_in_two_modes_are_two_columns():
    merged = merge_runs([*shards("guard", "guard"), *shards("none", "none")])
    assert list(merged.runs) == ["gpu-3.12-cuda13 (guard)", "gpu-3.12-cuda13 (unsanitized)"]
    assert merged.exit_code == Exit.OK


def test_a_merge_says_that_a_test_fails_only_under_the_sanitizer(report):
    printed = report([gpu_run("guard", found("a")), gpu_run("none", passed("a"))])
    assert printed.code == 1
    assert "fails only with sanitizer guard" in printed.out


def test_an_unsanitized_pass_is_no_flip_and_no_last_pass():
    runs = [gpu_run(mode, result, commit="a" * 40) for mode, result in [
        ("none", passed("a")), ("guard", found("a")), ("none", passed("a"))
    ]]  # fmt: skip
    history = read_history(reversed(runs), None)
    [failing] = history.failing
    assert (failing.lock_name, failing.last_pass) == ("gpu-3.12-cuda13 (guard)", None)
    assert history.flips == []


@pytest.mark.parametrize(("second", "is_doubted"), [("none", True), ("all", False)])
def test_a_diff_doubts_a_pass_without_the_sanitizer(cli, tmp_path, second, is_doubted):
    before = write_run(tmp_path / "a", gpu_run("guard", found("a")))
    after = write_run(tmp_path / "b", gpu_run(second, passed("a")))
    out = cli("diff", before, after).out
    assert ("Only A ran under guard" in out) is is_doubted
    assert ["sanitizer", "guard", "-" if is_doubted else "all"] in map(str.split, out.splitlines())


def test_a_listed_finding_is_not_a_test_that_was_lost():
    before = gpu_run("none", passed("a"), passed("b"))
    assert lost_tests(before, gpu_run("guard", broken("a"))) == {B: "gone"}


def test_rerun_commands_name_the_sanitizer():
    run, flags = gpu_run("memcheck"), ["--python", "3.12", "--cuda", "13", "--sanitize", "memcheck"]
    assert run_command(run) == ["harness", "run", "gpu", *flags]
    assert bisect_flags(run.environment) == flags


def test_only_a_run_with_the_same_sanitizer_clears_what_is_red(home):
    def red_after(mode, result):
        run = gpu_run(mode, result, suite="cpu")
        latest.remember(home, run)
        lock_id = LockId.of(run.environment)
        assert latest.still_red(home, lock_id, Sanitizer.GUARD) == latest.red_by_lock(home)[lock_id]
        return latest.red_by_lock(home)[lock_id].ids

    assert red_after("guard", found("a")) == (A,)
    assert red_after("none", passed("a")) == (A,)
    assert red_after("racecheck", passed("a")) == (A,)
    assert red_after("guard", passed("a")) == ()


@pytest.mark.slow
def test_failed_and_reproduce_run_under_the_sanitizer_of_the_red_run(project, gpus):
    add_overrun(project)
    red = project.run("gpu", "-n", "0", "--sanitize", "guard")
    assert red.code == 1, red.output

    plain = project.run("gpu", "-n", "0", "--failed", "--sanitize", "none")
    assert plain.code == 0
    assert "Still red with --sanitize guard, which this run lacks: tests/" in plain.output

    again = project.run("gpu", "-n", "0", "--failed")
    assert again.outcomes == {"test_overrun": "crashed"}
    assert "--failed runs with --sanitize guard, as the red run did" in again.output

    reproduced = project.harness("reproduce", red.folder, "--use-installed", "-n", "0")
    assert "Reproduced 1 of 1 failure." in reproduced.output
