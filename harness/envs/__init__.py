"""Environments to run pytest in.

`env.py` has the `Env` protocol. There are three kinds: `LockedEnv`, `InstalledEnv` and
`OverlaidEnv`.
"""

from harness.envs.bytecode import forget_bytecode
from harness.envs.choice import choose_python
from harness.envs.env import Env, ReadyEnv, Say, quiet
from harness.envs.installed import InstalledEnv
from harness.envs.locked import LockedEnv
from harness.envs.plugin import PLUGIN
from harness.machine.pythons import find_python

__all__ = [
    "PLUGIN",
    "Env",
    "InstalledEnv",
    "LockedEnv",
    "ReadyEnv",
    "Say",
    "choose_python",
    "find_python",
    "forget_bytecode",
    "quiet",
]
