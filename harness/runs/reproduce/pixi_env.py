"""The environment that repeats a run of a pixi suite, which only `pixi.lock` can give."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from harness.base.errors import InputError
from harness.base.text import gist, label
from harness.config.pixi import PIXI_LOCK
from harness.envs import Env, ReadyEnv, Say, quiet
from harness.envs.pixi import pins
from harness.model import Environment, LockId, Run
from harness.runner import RunRequest, choose_env


@dataclass(frozen=True)
class RecordedPixiEnv:
    """An `Env` that opens a pixi environment, and refuses it unless it has a run's pins."""

    env: Env
    recorded: Environment

    @property
    def lock_id(self) -> LockId:
        """The suite, Python and CUDA major that it is for."""
        return self.env.lock_id

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Open the environment. Only then is it known which of the lock's platforms pixi chose."""
        with self.env.open(say) as ready:
            assert ready.lock
            if differing := pins.describe_differing(pins.recorded_lock(self.recorded), ready.lock):
                message = f"pixi installs only what {PIXI_LOCK} has, and the run had other pins"
                raise InputError(f"{message}: {label(differing)}", _how_to_match(self.recorded))
            yield ready


def recorded_pixi_env(request: RunRequest, recorded: Run) -> RecordedPixiEnv:
    """Return the environment for a run of a suite that was, or now is, a pixi suite."""
    environment = recorded.environment
    if not (request.suite_config.pixi and pins.is_pixi_run(environment)):
        which = "the suite now runs" if request.suite_config.pixi else "the run was"
        message = f"the run's packages can't be rebuilt, since only {which} in a pixi environment"
        fix = "add --use-installed" if environment.use_installed else _how_to_match(environment)
        raise InputError(message, fix)
    return RecordedPixiEnv(choose_env(request), environment)


def _how_to_match(environment: Environment) -> str:
    commit = gist(environment.commit or "")[:12]
    code = f"commit {commit}" if commit and not environment.dirty else "the files that it ran on"
    return f"check out {code}, on {gist(f'{environment.platform} {environment.arch}', 40)}"
