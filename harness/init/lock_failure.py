"""Which line of `harness.yaml` keeps a lock from being made.

The resolver's message names packages, and not where they were asked for. So the lock is resolved
again without one line at a time, and the line without which it succeeds is the one to change.
"""

import re
from collections.abc import Iterator

import msgspec

from harness.base import yamlfile
from harness.base.errors import HarnessError, InputError, MachineError
from harness.base.yamlfile import Document, Key
from harness.config import CONFIG_NAME, Config, Project, Suite
from harness.config.requirements import names_file
from harness.config.suite import Resolution
from harness.init.locking import Locker
from harness.init.other_tools.translate import optional_text
from harness.locks import normalise
from harness.locks.errors import PinError
from harness.locks.pyproject import BUILD_FILES
from harness.machine.pythons import RUNNING
from harness.model import LockId

_AGAIN = "then run `harness init` again"
#: The keys to try without, the narrowest first, each with its value when it is absent.
_ABSENT = {
    "constraints": (),
    "overrides": (),
    "resolution": Resolution.NEWEST,
    "indexes": (),
    "requires": (),
    "requires-files": (),
    "project": None,
}


def explain(error: HarnessError, project: Project, text: str, locker: Locker) -> HarnessError:
    """Return the error of a failed lock with the line to change. `text` is that of the config.

    A fault of the machine that no line brings about is returned as it is.
    """
    lock_id = (error.lock_id if isinstance(error, PinError) else None) or _first_lock(project)
    if lock_id is None:
        return error
    document = yamlfile.parse(text, CONFIG_NAME, Config)
    keys = _keys_to_blame(project, lock_id, locker, only_places=isinstance(error, MachineError))
    if not keys and isinstance(error, MachineError):
        return error
    if keys:
        fix = _remedy(error, project, lock_id, keys, document)
    else:
        keys, fix = ("suites", lock_id.suite), error.fix
        if locker.as_of:
            fix += f"; no release after {locker.as_of} was taken, unlike under `harness lock`"
    message = f"{CONFIG_NAME}:{document.line(*keys)}: {error.message}"
    kind = MachineError if isinstance(error, MachineError) else InputError
    return kind(message, f"{fix}; {_AGAIN}")


def _remedy(
    error: HarnessError,
    project: Project,
    lock_id: LockId,
    keys: tuple[Key, ...],
    document: Document[Config],
) -> str:
    """Say what to do to the line that `keys` lead to, and to the like lines of other suites."""
    suite, key = project.suite(lock_id.suite), str(keys[2] if keys[0] == "suites" else keys[0])
    package = error.package if isinstance(error, PinError) else ""
    value = getattr(suite, _field(key))
    if key == "pythons":
        fix = f"take {lock_id.python} out of 'pythons' on that line, or else correct the cause"
    elif key in ("requires", "constraints", "overrides") and package in _names_in(*value):
        fix = f"correct or remove {package} in '{key}' on that line"
    else:
        fix = f"change '{key}' on that line, since the lock can be made without it"
    lines = {
        document.line("suites", name, key)
        for name, other in project.config.suites.items()
        if key in _ABSENT and getattr(other, _field(key)) == value
    }
    if others := sorted(lines - {document.line(*keys)}):
        fix += f", and likewise on line {' and '.join(map(str, others))}"
    if places := _places(project, suite, key, package):
        fix += f"; {package} is asked for at {', '.join(places)}"
    return fix if isinstance(error, PinError) else f"{error.fix}, or {fix}"


def _names_in(*lines: str) -> set[str]:
    """Return the names that start these lines or a quoted text in them, as requirements' do."""
    found = (re.findall(r"""(?:^|["'])\s*([\w.-]+)""", line) for line in lines)
    return {normalise(name) for names in found for name in names}


def _first_lock(project: Project) -> LockId | None:
    locks = project.lock_files()
    return min(locks, key=lambda one: one.python != RUNNING, default=None)


def _keys_to_blame(
    project: Project, lock_id: LockId, locker: Locker, *, only_places: bool
) -> tuple[Key, ...]:
    """Return the keys that lead to the line to change, or none if no experiment succeeds.

    With `only_places`, only the keys that can name a server are tried.
    """
    name, suite = lock_id.suite, project.suite(lock_id.suite)

    def resolves(other: Suite, lock: LockId = lock_id) -> bool:
        config = msgspec.structs.replace(project.config, suites={name: other})
        try:
            return bool(locker.plan(Project(project.root, config), [lock]))
        except (InputError, MachineError):
            return False

    present = [key for key, empty in _ABSENT.items() if getattr(suite, _field(key)) != empty]
    if only_places:
        present = [key for key in present if "://" in str(getattr(suite, _field(key)))]
        if present and resolves(suite):  # The fault has passed.
            return ()
    else:
        others = [one for one in project.pythons(name) if one != lock_id.python]
        if any(resolves(suite, _on(lock_id, python)) for python in {*others[:1], *others[-1:]}):
            return ("suites", name, "pythons") if suite.pythons else ("pythons",)
        if lock_id.cuda and resolves(msgspec.structs.replace(suite, cuda={lock_id.cuda: ()})):
            return ("suites", name, "cuda", lock_id.cuda)
    # If no one line is enough, they are taken away together, and the last of them is named.
    together = [present[: count + 1] for count in range(1, len(present))]
    for keys in [*([key] for key in present), *together]:
        if resolves(msgspec.structs.replace(suite, **{_field(key): _ABSENT[key] for key in keys})):
            return ("suites", name, keys[-1])
    return ()


def _on(lock_id: LockId, python: str) -> LockId:
    return LockId(lock_id.suite, python, lock_id.cuda, lock_id.platform)


def _field(key: str) -> str:
    return key.replace("-", "_")


def _places(project: Project, suite: Suite, key: str, package: str) -> list[str]:
    """Return each file and line that names a package, among the files that a key refers to."""
    return [
        f"{name}:{number}"
        for name in (_files_of(suite, key) if package else ())
        for number, line in enumerate(optional_text(project.root / name).splitlines(), 1)
        if package in _names_in(line)
    ]


def _files_of(suite: Suite, key: str) -> Iterator[str]:
    if key in ("constraints", "overrides"):
        yield from filter(names_file, getattr(suite, key))
    if key in ("requires-files", "pythons"):
        yield from suite.requires_files
    if key in ("project", "pythons"):
        paths = (f"{one.path}/{name}" for one in suite.projects for name in BUILD_FILES)
        yield from (path.removeprefix("./") for path in paths)
