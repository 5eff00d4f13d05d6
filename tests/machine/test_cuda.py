import pytest

from harness.config import Suite
from harness.machine import Machine, choose_cuda
from harness.model import Gpu


@pytest.mark.parametrize(
    ("driver_cuda", "capability", "major"),
    [("13.0", "9.0", 13), ("14.1", "9.0", 13), ("12.4", "9.0", 12), ("13.0", "7.0", 12)],
)
def test_the_newest_cuda_that_driver_and_card_support_is_chosen(driver_cuda, capability, major):
    gpu = Gpu("a", "Card", capability, 16 * 2**30, 16 * 2**30, "a")
    machine = Machine((gpu,), "999", driver_cuda)
    assert choose_cuda(Suite(paths=("t",), cuda={12: (), 13: ()}), machine) == major
