"""An environment of the project's own `pixi.lock`, which pixi installs as it is locked.

- `env.py` has `PixiEnv`. It has pixi install and activate the environment.
- `contents.py` reads what is installed, and compares that with the lock.
- `local.py` keeps the packages that are built from the project's folders up to date.
- `pins.py` gives a locked environment as a `Lock`, so that it can be recorded and compared.

What must always hold:

- `pixi.lock` is never written, and nothing of the harness is installed in the environment.
- The tests import the code of the folder that they run in, and never an earlier build of it.
- No address from `pixi.lock` reaches a report, since a channel's may hold a token.
"""

from harness.envs.pixi.env import PixiEnv

__all__ = ["PixiEnv"]
