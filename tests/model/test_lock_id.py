import pytest

from harness.base.errors import InputError
from harness.model import Environment, LockId

GPU = LockId("gpu", "3.12", 13)


@pytest.mark.parametrize(
    ("lock_id", "name", "path", "folder"),
    [
        (LockId("cpu", "3.9"), "cpu-3.9", "lockfiles/py3.9/cpu.txt", "py3.9-cpu"),
        (GPU, "gpu-3.12-cuda13", "lockfiles/py3.12/gpu-cuda13.txt", "py3.12-gpu-cuda13"),
    ],
)
def test_a_lock_has_a_name_a_file_and_a_folder(lock_id, name, path, folder):
    assert (lock_id.name, lock_id.path, lock_id.folder_name) == (name, path, folder)


@pytest.mark.parametrize("suite", ["cpu", "my-suite", "c++", "v1.2", "cuda12", "numpy-2"])
@pytest.mark.parametrize("cuda", [None, 12])
def test_a_name_and_a_stem_read_back_as_the_same_id(suite, cuda):
    lock_id = LockId(suite, "3.10", cuda)
    assert LockId.parse(lock_id.name) == lock_id
    assert LockId.from_stem(lock_id.stem, "3.10") == lock_id


def test_a_run_belongs_to_the_lock_of_its_pythons_series():
    assert LockId.of(Environment(suite="gpu", python="3.12.0rc1", cuda=13)) == GPU


@pytest.mark.parametrize("typed", ["gpu", " gpu ", "gpu-3.12", "gpu-py3.12", "gpu-cuda13"])
def test_a_typed_name_may_leave_parts_out(typed):
    assert LockId.parse(typed).matches(GPU)


@pytest.mark.parametrize("typed", ["cpu", "gp", "gpu-3.1", "gpu-cuda12", "gpu-3.11-cuda13"])
def test_a_typed_name_must_agree_in_each_part_that_it_has(typed):
    assert not LockId.parse(typed).matches(GPU)


@pytest.mark.parametrize("suite", ["old-3.9", "old-cuda11"])
def test_a_suite_whose_name_ends_like_a_version_is_matched_by_that_name(suite):
    lock_id = LockId(suite, "3.12")
    assert LockId.parse(suite).matches(lock_id)
    assert LockId.parse(lock_id.name).matches(lock_id)


@pytest.mark.parametrize("typed", ["", "-3.12", "gpu 3.12", "../gpu"])
def test_what_is_no_name_is_refused_with_an_example(typed):
    with pytest.raises(InputError, match="names no job") as caught:
        LockId.parse(typed)
    assert "cpu-3.12" in caught.value.fix
