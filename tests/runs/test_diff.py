import shlex
from pathlib import Path

import pytest

from harness.locks import read_lock
from harness.model import Gpu
from tests.support.runs import broken, failed, make_run, make_shards, passed, write_run


@pytest.fixture
def diff(cli, tmp_path):
    def run(first, second):
        done = cli("diff", write_run(tmp_path / "a", first), write_run(tmp_path / "b", second))
        assert done.code == 0, done.err
        return done

    return run


def with_numpy(version, *tests, **fields):
    return make_run(*tests, packages={"numpy": version}, lock_text=f"numpy=={version}\n", **fields)


def bisected(done):
    words = shlex.split(done.last_line)
    assert words[:2] == ["harness", "bisect"]
    locks = (read_lock(Path(words[words.index(flag) + 1])) for flag in ("--good", "--bad"))
    return [lock.pins["numpy"].label for lock in locks], words[words.index("--suite") :]


def test_changed_verdicts_stand_beside_all_that_differs(diff):
    first = make_run(
        *(passed("test_a"), passed("test_same"), passed("test_gone"), broken("test_b")),
        packages={"nvidia-cublas": "12.1", "pluggy": "1.6"},
        **{"driver": "570", "commit": "a" * 40, "gpus": (Gpu("0", "T4", "", 1, 1),)},
    )
    second = make_run(
        *(failed("test_a", "oops"), passed("test_same"), failed("test_b", raises="KeyError")),
        packages={"nvidia-cublas": "12.2", "pluggy": "1.6"},
        **{"driver": "580", "commit": "b" * 40, "gpus": (Gpu("0", "H100", "", 1, 1),)},
        **{"python": "3.13.0", "seed": 4, "variables": {"CUPY_TF32": "1"}},
    )
    text = diff(first, second).out
    assert "pass -> regression (failed): 1 test\n  tests/test_it.py::test_a\n" in text
    assert "broken (failed) -> regression (error: KeyError)" in text
    assert "pass -> absent" in text
    rows = [line.split() for line in text.splitlines()]
    for row in (
        ["nvidia-cublas", "12.1", "12.2"],
        ["Python", "3.12.1", "3.13.0"],
        ["driver", "570", "580"],
        ["GPU", "T4", "H100"],
        ["commit", "a" * 12, "b" * 12],
        ["seed", "0", "4"],
        ["$CUPY_TF32", "-", "1"],
    ):
        assert row in rows
    assert "test_same" not in text
    assert "pluggy" not in text


@pytest.mark.parametrize("order", [1, -1])
def test_it_ends_with_the_bisect_from_the_passing_run_to_the_failing_one(diff, order):
    runs = [with_numpy("2.4", passed("test_a[x y]")), with_numpy("2.5", failed("test_a[x y]"))]
    assert bisected(diff(*runs[::order])) == (
        ["2.4", "2.5"],
        ["--suite", "cpu", "--python", "3.12", "--", "tests/test_it.py::test_a[x y]"],
    )


def test_the_bisect_of_a_named_interpreter_uses_its_installed_packages(diff):
    how = {"use_installed": True, "interpreter": "/opt/venv/bin/python"}
    done = diff(with_numpy("2.4", passed("a"), **how), with_numpy("2.5", failed("a"), **how))
    assert bisected(done)[1][2:5] == ["--python", "/opt/venv/bin/python", "--use-installed"]


def test_two_commits_of_a_git_pin_differ_although_the_version_is_the_same(diff):
    first, second = (
        make_run(
            passed("a"),
            packages={"numpy": "3.0.dev0"},
            lock_text=f"numpy @ git+https://host.example/numpy@{letter * 40}\n",
        )
        for letter in "ab"
    )
    assert bisected(diff(first, second))[0] == ["a" * 12, "b" * 12]


def test_with_the_same_pins_there_is_nothing_to_bisect(diff):
    done = diff(*(with_numpy("2.4", test, commit="a" * 40) for test in (passed("a"), failed("a"))))
    assert "bisect" not in done.out
    assert "flaky" in done.last_line


def test_a_folder_of_shards_is_one_run(cli, tmp_path):
    for index, shard in enumerate(make_shards(2, passed("a"), passed("b"))):
        write_run(tmp_path / "shards" / str(index), shard)
    whole = write_run(tmp_path / "whole", make_run(passed("a"), passed("b")))
    assert "No verdict changed." in cli("diff", "shards", whole).out
