"""Virtual environments that hold exactly a lock, and the project under test.

- `env.py` has `LockedEnv`, chooses the Python, and lets runs share an environment.
- `venv.py` says whether an environment is up to date, and `builder.py` changes what is not.
- `stamp.py` has the record, kept in each environment, of what it was built from.

An environment is never changed while a run uses it. It counts as ready only after a build ran to
its end, and it is built anew if anybody else has installed or removed something in it.
"""

from harness.envs.locked.env import LockedEnv, choose_python, env_folder

__all__ = ["LockedEnv", "choose_python", "env_folder"]
