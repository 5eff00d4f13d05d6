"""Environments to run pytest in.

`env.py` has the `Env` protocol. An `Env` is a cheap description of an environment. Its `open`
brings the environment up to date and gives a `ReadyEnv`, which has the interpreter, the variables
to start it with and the packages in it. That is all that the runner needs. There are four kinds:

- `locked/` has `LockedEnv`, a virtual environment that holds exactly a lock. It is the usual one.
- `installed.py` has `InstalledEnv`, the user's own interpreter, for `--use-installed`.
- `overlay.py` has `OverlaidEnv`, a few pins on top of an `InstalledEnv`, for a bisection.
- `pixi/` has `PixiEnv`, an environment of the project's own `pixi.lock`.

A further kind is one more module beside these, with a class that has `lock_id` and `open`. It is
chosen in `choose_env` in `harness/runner`, and for trials in `harness/trials`.

The kinds are built from these parts:

- `installer.py` installs pins, and checks their hashes.
- `packages.py` reads what is installed.
- `dependencies.py` says whether packages meet each other's requirements.
- `bytecode.py` keeps compiled Python files in the cache, where environments share them.
- `plugin.py` makes our pytest plugin importable.
- `project/` builds and installs the project under test.
- `wheels/` gathers wheels for a machine with no network, and installs from them.

Nothing is ever installed into the user's own interpreter. A file whose hash is not in the lock is
never installed, and opening an environment that is up to date starts no installer.
"""

from harness.envs.bytecode import forget_bytecode
from harness.envs.env import Env, ReadyEnv, Say, quiet
from harness.envs.installed import InstalledEnv
from harness.envs.locked import LockedEnv, choose_python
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
