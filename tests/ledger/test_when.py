import pytest

from harness.model import Gpu
from tests.support.ledger import environment, ledger

H100 = Gpu("0", "NVIDIA H100 80GB HBM3", "9.0", 0, 0)
A100 = Gpu("1", "NVIDIA A100-SXM4-40GB", "8.0", 0, 0)


def cupy(version):
    return {"packages": {"cupy-cuda13x": version}}


@pytest.mark.parametrize(
    ("when", "yes", "no"),
    [
        ("suite: [gpu, slow]", {"suite": "gpu"}, {}),
        ("python: 3.10", {"python": "3.10.9"}, {"python": "3.1.0"}),
        ("python: 3.14t", {"python": "3.14.1", "free_threaded": True}, {"python": "3.14.1"}),
        (
            "python: [3.13t, 3.14]",
            {"python": "3.14.1", "free_threaded": True},
            {"python": "3.13.1"},
        ),
        ("free-threaded: false", {}, {"free_threaded": True}),
        ("python: '<=3.11'", {"python": "3.11.9"}, {"python": "3.12.0a1"}),
        ("python: '>3.11'", {"python": "3.12.0rc1+"}, {"python": "3.11.9"}),
        ("packages: {cupy: '<15'}", cupy("14.2.0"), cupy("15.0.0a1")),
        ("packages: {CuPy: '>=15'}", cupy("15.0.0.dev0+g1a2b"), cupy("14.2.0")),
        ("packages: {cupy: '<15.0.0b1'}", cupy("15.0.0a1"), cupy("15.0.0b1")),
        ("packages: {cupy: '<=14.2'}", cupy("14.2.0+cu13"), cupy("14.2.1")),
        ("packages: {cupy: 3.1+cu121}", cupy("3.1+cu121"), cupy("3.1+cu124")),
        ("packages: {cupy: '!=13.*'}", cupy("14.0"), {}),
        ("packages: {cupy: '!=13.*'}", cupy("14.0"), cupy("unreadable")),
        ("packages: {cupy: '*'}", cupy("14.0"), {"packages": {"cupy-xarray": "1"}}),
        ("platform: macOS", {"platform": "darwin"}, {"platform": ""}),
        ("arch: arm64", {"arch": "aarch64"}, {}),
        ("cuda: '<13'", {"cuda": 12}, {}),
        ("cuda: 12", {"cuda": 12}, {"cuda": 13}),
        (
            "cuda: '<12.4'",
            {"cuda": 12, "packages": {"nvidia-cuda-runtime-cu12": "12.1.105"}},
            {"cuda": 12},
        ),
        ("driver: '<580.65'", {"driver": "570.86.15"}, {}),
        ("driver: 580", {"driver": "580.65.06"}, {"driver": "58.0"}),
        ("gpu: h100", {"gpus": (H100,)}, {"gpus": (H100, A100)}),
        ("gpu: [H100, A100]", {"gpus": (H100, A100)}, {}),
        ("gpu: A10", {"gpus": (Gpu("0", "NVIDIA A10", "", 0, 0),)}, {"gpus": (A100,)}),
        ("gpu: '*'", {"gpus": (A100,)}, {}),
        ("compute-capability: '<9'", {"gpus": (A100,)}, {"gpus": (Gpu("0", "X", "", 0, 0),)}),
        ("suite: gpu, python: 3.12", {"suite": "gpu"}, {"suite": "gpu", "python": "3.11.0"}),
    ],
)
def test_an_entry_applies_only_where_its_conditions_are_known_to_hold(when, yes, no):
    [entry] = ledger(f"- {{test: a.py, reason: x, when: {{{when}}}}}").entries
    assert entry.applies(environment(**yes))
    assert not entry.applies(environment(**no))
