import pytest

from harness.init.gpu import reason_to_need_gpu
from harness.locks import parse_lock


@pytest.mark.parametrize(
    ("test", "lock", "needed"),
    [
        ("", "cupy-cuda12x==1", True),
        ("import torch", "numpy==1", True),
        ("import torch", "torch==1", False),
        ("SCRIPT = '''\nimport torch\n'''", "numpy==1", False),
        ("cupy = pytest.importorskip('cupy')", "numpy==1", False),
    ],
)
def test_tests_that_need_the_gpu_suite_are_noticed(tmp_path, test, lock, needed):
    (tmp_path / "test_it.py").write_text(test)
    assert bool(reason_to_need_gpu(tmp_path, ["test_it.py"], parse_lock(lock, "lock"))) == needed
