"""An environment with the packages of a recorded run."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError
from harness.base.text import gist, label, some
from harness.config import Project
from harness.envs import LockedEnv, ReadyEnv, Say, quiet
from harness.locks import Lock, Pin, Uninstallable, make_lock, moves, stored_lock
from harness.locks.inputs import suite_constraints, suite_overrides, suite_requirements
from harness.locks.pins import split_git_url
from harness.locks.twins import stable_twin
from harness.machine import choose_cuda, probe_machine
from harness.machine.platforms import choose_platform
from harness.model import LockId, Run
from harness.model.lock_id import PYTHON
from harness.runner import RunRequest
from harness.runs import pins

#: At most this many of the pins that differ from the project's lock are named.
_NAMED_MOVES = 20


@dataclass(frozen=True)
class RecordedEnv:
    """An `Env` with the packages of a recorded run, or the nearest that can be installed."""

    project: Project
    lock_id: LockId
    lock: Lock
    recorded: Run
    wheels: Path | None

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Build the environment in a folder of its own, and say how it differs from the lock's.

        A run with `--use-installed` may have had builds that no index has. Each pin of such a run
        that can't be installed is replaced or left out, and the build is tried again.
        """
        project, lock_id, lock = self.project, self.lock_id, self.lock
        environment = self.recorded.environment
        is_nightly = project.suite(lock_id.suite).is_nightly
        own = stable_twin(project, lock_id) if is_nightly else lock_id
        if own and (changes := [str(move) for move in moves(stored_lock(project, own), lock)]):
            say(f"Compared with {own.path}: {some(changes, _NAMED_MOVES)}")
        folder = project.state_dir() / "envs" / f"reproduce-{lock_id.folder_name}"
        with contextlib.ExitStack() as stack:
            while True:
                try:
                    env = LockedEnv(project, lock_id, lock, folder, self.wheels)
                    ready = stack.enter_context(env.open(say))
                    break
                except Uninstallable as error:
                    if is_nightly:
                        error.fix = f"old nightlies get deleted; try `harness run {lock_id.suite}`"
                    if not environment.use_installed or error.package not in lock.pins:
                        raise
                    lock = _replace_pin(lock, error.package, pins.recorded_lock(environment), say)
            yield replace(ready, lock_name=f"the pins of run {label(self.recorded.id)}")


def recorded_env(request: RunRequest, recorded: Run, trust_urls: bool) -> RecordedEnv:
    """Return an environment with the pins of a recorded run, if they are safe to install."""
    project, suite, environment = request.project, request.suite_config, recorded.environment
    if request.python and not re.fullmatch(PYTHON, request.python):
        raise InputError(f"--python can't be {request.python!r}", "give a version like 3.12")
    cuda = choose_cuda(suite, probe_machine(), environment.cuda) if suite.needs_gpu else None
    python = request.python or pins.python_of(environment)
    lock_id = LockId(request.suite, python, cuda, choose_platform(suite, strict=False))
    lock = pins.lock_of(environment, project)
    if not trust_urls:
        check_urls(lock, project)
    return RecordedEnv(project, lock_id, lock, recorded, request.wheels)


def check_urls(lock: Lock, project: Project) -> None:
    """Refuse a lock that installs from an address which none of the project's own locks has."""
    if not (url_pins := [pin for pin in lock.pins.values() if pin.url]):
        return
    own_locks = filter(None, (stored_lock(project, lock_id) for lock_id in project.lock_ids()))
    known = {_source(pin) for own in own_locks for pin in own.pins.values() if pin.url}
    # A nightly suite has no lock, so its own requirements say which repositories it trusts.
    for lock_id in (one for one in project.lock_ids() if project.suite(one.suite).is_nightly):
        asked = (suite_requirements, suite_constraints, suite_overrides)
        urls = (text.partition(" @ ")[2] for texts in asked for text in texts(project, lock_id))
        known |= {_source(Pin("", url=url)) for url in urls if url}
    if unknown := [pin.requirement for pin in url_pins if _source(pin) not in known]:
        raise InputError(
            "the report's lock installs from addresses that this project's locks do not have:"
            + "".join(f"\n    {gist(line, 500)}" for line in unknown),
            "installing runs their code; if you trust them, add --trust-urls",
        )


def _source(pin: Pin) -> tuple[str, str]:
    """Return the address of a pin without its commit: any commit of a known repository will do."""
    if not (pin.url or "").startswith("git+"):
        return pin.url or "", ""
    repository, _, fragment = split_git_url(pin.url or "")
    return repository, fragment


def _replace_pin(lock: Lock, name: str, recorded: Lock | None, say: Say) -> Lock:
    """Return the lock with the next best thing in place of a pin that can't be installed.

    That is the public release of a build like `2.9+cu124`, then the pin of the run's own lock, and
    then nothing. Each is tried once.
    """
    pin = lock.pins[name]
    locked = recorded.pins.get(name) if recorded else None
    substitute = None
    if pin.version and "+" in pin.version and pin != locked:
        substitute = Pin(name, pin.version.partition("+")[0])
    elif locked and locked.version and not locked.same_release(pin):
        substitute = locked
    instead = f"trying {substitute.label}" if substitute else "leaving it out"
    say(f"warning: {name} {pin.label} can't be installed; {instead}")
    others = [other for other in lock.pins.values() if other is not pin]
    return make_lock([*others, substitute] if substitute else others)
