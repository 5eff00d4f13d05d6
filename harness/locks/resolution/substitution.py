"""Noticing that a package of one index has been replaced by its namesake on another.

Some private indexes answer 404 to a wrong login, just as for a name that they lack. Only the old
lock can then show that something is amiss: its release is gone, and only the last index has one.
"""

from collections.abc import Collection

from harness import uv
from harness.base.errors import MachineError
from harness.config import Project
from harness.locks.pins import Lock, Pin, same_version
from harness.locks.releases import Catalogue, File
from harness.model import LockId


def refuse_substitutes(
    project: Project, lock_id: LockId, old: Lock, new: Lock, named: Collection[str]
) -> None:
    """Raise an error if a pin of `new` may be a stranger's. The `named` packages were asked for."""
    if not old.inputs or not new.inputs or old.inputs.indexes != new.inputs.indexes:
        return
    changed = [
        name
        for name, pin in new.pins.items()
        if name not in named and _shares_no_file(pin, old.pins.get(name))
    ]
    indexes = uv.suite_indexes(project, lock_id)
    last = len(indexes.search_order()) - 1
    if last < 1 or indexes.is_offline:
        return
    for name, files in Catalogue(indexes).look_up(changed).items():
        before, now = old.pins[name], new.pins[name]
        is_listed = any(_is_file_of(before, file) for file in files)
        if all(file.index == last for file in files) and (
            now.same_release(before) or not is_listed
        ):
            raise MachineError(
                f"{lock_id.path}: the files of {name} {before.label} are gone, and only the "
                f"default index has a {name} now, which may be a stranger's",
                "check the logins of the other indexes; if the package has moved, "
                f"run `harness lock --upgrade {name}`",
            )


def _is_file_of(pin: Pin, file: File) -> bool:
    """Say whether a file is one of a pin's, as far as its index tells."""
    if file.sha256:
        return f"sha256:{file.sha256}" in pin.hashes
    return same_version(str(file.version), pin.version or "")


def _shares_no_file(pin: Pin, old: Pin | None) -> bool:
    return bool(
        old and old.version and old.hashes and pin.version and {*old.hashes}.isdisjoint(pin.hashes)
    )
