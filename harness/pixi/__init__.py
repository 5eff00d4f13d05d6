"""The only caller of pixi, and the only reader of its errors.

- `command.py` starts pixi, and has a function for each thing that is asked of it.
- `errors.py` says whose fault a failure of pixi is, and masks the secrets in its words.

`config/pixi.py` reads `pixi.lock`, and `envs/pixi/` makes an environment to test in of all this.

What must always hold:

- pixi gets `--locked` or `--frozen` in each call that could write `pixi.lock`, so none does.
- A failure that is not known to be the input's is the machine's.
- Nothing that pixi prints is passed on with the private parts of an address, or with variables.
"""

from harness.pixi.command import Activation, activate, check, install, rebuild

__all__ = ["Activation", "activate", "check", "install", "rebuild"]
