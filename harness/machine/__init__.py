"""This machine: its GPUs, driver and cores."""

from harness.machine.cuda import choose_cuda, usable_gpus
from harness.machine.gpus import Machine, probe_machine

__all__ = ["Machine", "choose_cuda", "probe_machine", "usable_gpus"]
