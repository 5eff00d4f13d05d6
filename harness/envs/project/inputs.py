"""What a build of the project read, and whether any of that has changed since.

A change to the contents of a file counts if the build read it. A file that was added or removed
counts wherever it is, since a build can list a folder or look for a name without opening anything.
The exception is what comes and goes as tests are written and run.
"""

import contextlib
import json
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from harness.base import git
from harness.base.errors import HarnessError
from harness.base.files import write_atomic
from harness.config import Project
from harness.envs.project.built import Change
from harness.envs.project.tree import Folder, Tree, digest, signature
from harness.model.lock_id import LOCK_FOLDER

T = TypeVar("T")

#: The record's file, in its project's `slot_folder`.
RECORD_NAME = "harness-inputs.json"
#: The file in `.harness/` that names what appeared or vanished while tests ran, and its limit.
_OUTPUTS_NAME, _MAX_OUTPUTS = "test-outputs.json", 20_000

#: What the harness, pytest's plugins, nox and editors write between runs. These names excuse only a
#: file's coming and going: if the build read one, it is an input like any other.
_WRITTEN_BY_TOOLS = (
    rf"(^|/)(({LOCK_FOLDER}|harness-reports|htmlcov|\.hypothesis|\.nox|\.tox)/.*"
    r"|report\.(json|html|md)|junit\.xml|(bisect|bump|try)\.(json|md)|known-broken\.yaml"
    r"|coverage\.xml|\.coverage(\.[^/]*)?|[^/]*\.log|\.[^/]*\.sw.|\.#[^/]*|[^/]*~|\.DS_Store)$"
)
#: The names that pytest collects by default.
_TEST_MODULE = r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$"


class FileState(Struct, frozen=True, array_like=True):
    """A file's contents at some time. While its signature stays, it need not be hashed again."""

    signature: str
    digest: str

    @classmethod
    def of(cls, path: str) -> "FileState":
        """Return the present state of a file."""
        return cls(signature(path), digest(path))


class Record(Struct, frozen=True):
    """The files as one build found them. Names are as in `Tree`."""

    top: str
    #: The suite's `exclude` at the time. Nothing is known of the files that it covered.
    exclude: tuple[str, ...]
    folders: dict[str, Folder]
    #: The files that the build read, or may have read.
    read: dict[str, FileState]
    #: What `git_state` gave, or None if the build did not look into the repository.
    git: tuple[str, str] | None = None


def git_state(folder: Path) -> tuple[str, str]:
    """Return the nearest tag and the commit that are checked out, each empty if there is none."""
    described = git.try_git(folder, "describe", "--tags", "--long", "--always", "--abbrev=40")
    tag, _, commit = described.stdout.strip().rpartition("-g")
    return tag.rpartition("-")[0], commit


@dataclass(frozen=True)
class Inputs:
    """The record of an environment's build, to compare with the files as they are now."""

    project: Project
    file: Path
    record: Record
    tree: Tree

    @classmethod
    def load(cls, project: Project, folder: Path, exclude: tuple[str, ...]) -> "Inputs | None":
        """Read the record in a project's `slot_folder`. Return None if it has none."""
        file = folder / RECORD_NAME
        if not (record := _load(file, Record)):
            return None
        return cls(project, file, record, Tree(Path(record.top), project.root.resolve(), exclude))

    def change(self) -> Change | None:
        """Return the first change that calls for a new build, or None if there is none."""
        record, tree = self.record, self.tree
        if dropped := [pattern for pattern in record.exclude if pattern not in tree.exclude]:
            return Change(f"{dropped[0]} is no longer excluded", can_be_excluded=False)
        read = dict(record.read)
        for name, then in record.read.items():
            path = tree.path(name)
            if tree.excludes(name) or (then.signature and then.signature == signature(path)):
                continue
            read[name] = FileState.of(path)
            if read[name].digest != then.digest:
                verb = "changed" if os.path.lexists(path) else "was removed"
                return Change(f"{tree.shown(name)} {verb}")
        now = tree.scan(record.folders)
        for name, verb in self._added_or_removed(now):
            if not self._is_excused(name):
                return Change(f"{tree.shown(name)} was {verb}")
        if change := self._change_in_git():
            return change
        self._keep_signatures(read, now)
        return None

    @contextlib.contextmanager
    def noting_outputs(self) -> Iterator[None]:
        """Take the files that appear or vanish during the block, while tests run, for theirs."""
        before = self.tree.scan(self.record.folders)
        earlier = set(self._added_or_removed(before))
        try:
            yield
        finally:
            changes = self._added_or_removed(self.tree.scan(before))
            if new := [self.tree.path(one[0]) for one in changes if one not in earlier]:
                known = _load(self._outputs_file, list[str]) or []
                _save_if_possible(self._outputs_file, [*known, *new][-_MAX_OUTPUTS:])

    def _added_or_removed(self, now: dict[str, Folder]) -> Iterator[tuple[str, str]]:
        """Yield each file that only one of the record and a scan has, and what happened to it."""
        then, empty = self.record.folders, Folder("")
        for parent in then | now:
            old, new = then.get(parent, empty).files, now.get(parent, empty).files
            if old is not new:
                for verb, files in ("added", {*new} - {*old}), ("removed", {*old} - {*new}):
                    names = (posixpath.join(parent, file) for file in sorted(files))
                    yield from ((name, verb) for name in names if not self.tree.excludes(name))

    def _is_excused(self, name: str) -> bool:
        """Say whether a file's coming or going is part of testing, and no concern of the build.

        A test module or an output of the tests is not excused where the build read others of its
        kind, since it may take all of them.
        """
        path = self.tree.path(name)
        if re.search(_WRITTEN_BY_TOOLS, name) or path == str(self.project.ledger_path.resolve()):
            return True
        if not re.search(_TEST_MODULE, name) and path not in self._outputs:
            return False
        parent, suffix = _kind(name)
        # A new folder is judged by the nearest one that the build saw, with all that is under it.
        is_new = parent not in self.record.folders
        while parent not in self.record.folders:
            parent = posixpath.dirname(parent)
        if is_new and parent:
            inside = f"{parent}/"
            return not any(s == suffix and f"{p}/".startswith(inside) for p, s in self._kinds_read)
        return is_new or (parent, suffix) not in self._kinds_read

    def _change_in_git(self) -> Change | None:
        """Return a change of the commit or its tag, if the build looked into the repository."""
        if not self.record.git:
            return None
        tag, commit = git_state(self.tree.top)
        if tag != self.record.git[0]:
            return Change(f"the nearest git tag is now {tag or 'none'}", can_be_excluded=False)
        if commit != self.record.git[1] and not self.tree.excludes(".git"):
            return Change(f"{self.tree.shown('.git')} has another commit checked out")
        return None

    def _keep_signatures(self, read: dict[str, FileState], now: dict[str, Folder]) -> None:
        """Save the new signatures of what was touched but is the same, to spare the next run."""
        folders = dict(self.record.folders)
        for name, then in self.record.folders.items():
            new = now.get(name, then)
            if new is not then and (new.files, new.folders) == (then.files, then.folders):
                folders[name] = new
        record = msgspec.structs.replace(self.record, read=read, folders=folders)
        if record != self.record:
            _save_if_possible(self.file, record)

    @cached_property
    def _kinds_read(self) -> set[tuple[str, str]]:
        return set(map(_kind, self.record.read))

    @cached_property
    def _outputs(self) -> set[str]:
        return set(_load(self._outputs_file, list[str]) or ())

    @property
    def _outputs_file(self) -> Path:
        return self.project.state_dir() / _OUTPUTS_NAME


def save(file: Path, value: object) -> None:
    """Write a value as JSON. The standard library's encoder takes file names that are not UTF-8."""
    write_atomic(file, json.dumps(msgspec.to_builtins(value)))


def _save_if_possible(file: Path, value: object) -> None:
    """Write a file that only saves time, and so may be lost on a full disk."""
    with contextlib.suppress(HarnessError, OSError):
        save(file, value)


def _load(file: Path, kind: type[T]) -> T | None:
    """Return the value that `save` wrote, or None if it can't be read."""
    try:
        return msgspec.convert(json.loads(file.read_bytes()), kind)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


def _kind(name: str) -> tuple[str, str]:
    """Return a file's folder and its suffix."""
    return posixpath.dirname(name), posixpath.splitext(name)[1]
