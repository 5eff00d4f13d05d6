"""Which suites a try spares, by the files that it changes."""

import pytest

from harness.ci.gitlab import matrix_of
from harness.ci.matrix import Selection
from tests.support.gitlab.scene import parse_project

CONFIG = """
pythons: ["3.12"]
suites:
  cpu: {paths: [tests]}
  gpu: {paths: [tests/gpu], cuda: {13: [cupy]}}
gitlab:
  jobs:
    gpu: {changes: [src/kernels/, "*.cu", "lib/**/gpu_*.py"]}
"""
CPU_LOCK, GPU_LOCK = "lockfiles/py3.12/cpu.txt", "lockfiles/py3.12/gpu-cuda13.txt"


def locks(changed, config=CONFIG, **selection):
    return matrix_of(parse_project(config)).scope_for(Selection(**selection), changed).locks


@pytest.mark.parametrize(
    "file",
    [
        *("src/kernels/deep/a.py", "a.cu", "deep/a.cu", "lib/gpu_a.py", "lib/x/y/gpu_a.py"),
        *("tests/gpu/test_a.py", GPU_LOCK, "harness.yaml", "known-broken.yaml"),
    ],
)
def test_a_file_that_concerns_the_suite_spares_nothing(file):
    assert locks(["README.md", file]) == ()


@pytest.mark.parametrize("file", ["README.md", "src/kernels2/a.py", "a.cuda", CPU_LOCK])
def test_any_other_file_spares_it(file):
    assert locks([file]) == (CPU_LOCK,)


def test_a_suite_that_is_asked_for_is_not_spared():
    assert (
        locks(["README.md"], suites=("gpu",)) == locks(["README.md"], cuda=("13",)) == (GPU_LOCK,)
    )
    assert locks(["README.md"], pythons=("3.12",)) == (CPU_LOCK,)


def test_nothing_is_spared_if_the_changes_are_unknown_or_no_suite_would_be_left():
    assert locks(None) == locks(["README.md"], CONFIG + "    cpu: {changes: [src]}\n") == ()
