"""Finds out which code a folder holds: its commit, and the files that the commit does not name.

Staged, unstaged and untracked files all count, in submodules too. What git ignores does not, and
neither does an untracked file that runs leave behind: a cache, an environment, a report or coverage
data. That holds in a project with no `.gitignore`, and in one with no repository.
"""

import contextlib
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.base.files import STATE_FOLDER, cache_dir
from harness.base.git import damaged, find_top, try_git

#: A larger file is known by its size and by this many bytes from its start.
MAX_HASHED_BYTES = 64 * 2**20

_OUTPUT_FOLDERS = (
    *(".git", STATE_FOLDER, ".nox", ".pixi"),
    *("__pycache__", ".pytest_cache", ".hypothesis"),
)
#: Caches and virtual environments mark their own folders with one of these files.
_OUTPUT_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")
_COVERAGE = re.compile(r"\.coverage(\..+)?|coverage\.(xml|json|lcov)")
_REPORTS = ("report.json", "junit.xml", "report.html", "report.md")
#: For each kind of entry of `git status --porcelain=v2`, the number of fields before its path.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}


class Changed(NamedTuple):
    """A file that differs from the commit, or a submodule that is at another commit."""

    #: Its path from the top of the checkout.
    name: str
    path: Path
    is_tracked: bool
    #: The commit that a submodule is at.
    commit: str | None = None

    def digest(self) -> str:
        """Return a short text that is the same wherever the file has the same content."""
        if self.commit:
            return self.commit[:16]
        try:
            status = self.path.lstat()
            if stat.S_ISLNK(status.st_mode):
                content = hashlib.sha256(b"link " + bytes(self.path.readlink()))
            elif stat.S_ISREG(status.st_mode):
                content = hashlib.sha256(b"%d %d " % (status.st_size, status.st_mode & 0o100))
                with self.path.open("rb") as file:
                    content.update(file.read(min(status.st_size, MAX_HASHED_BYTES)))
            else:
                return "no file"
        except (FileNotFoundError, NotADirectoryError):
            return "deleted"
        except PermissionError:
            return "unreadable"
        return content.hexdigest()[:16]


@dataclass(frozen=True)
class Checkout:
    """The code in a folder. Make one with `read_checkout`."""

    top: Path
    #: It is None without git, outside a repository, and before the first commit.
    commit: str | None = None
    #: The changed entries of `git status`, split into fields. It is None without a repository.
    entries: tuple[list[str], ...] | None = None

    @cached_property
    def changed(self) -> list[Changed]:
        """The files that `commit` does not name. Without a commit, those are all files."""
        return list(self._changed(""))

    @cached_property
    def logs(self) -> set[str]:
        """The names of the untracked files to which this process's output goes."""
        untracked = [file for file in self.changed if not file.is_tracked]
        outputs = _output_files() if untracked else set()
        return {file.name for file in untracked if _identity(file.path) in outputs}

    @property
    def is_dirty(self) -> bool:
        """Whether there is a commit, and the files differ from it in more than a log."""
        return bool(self.commit) and len(self.changed) > len(self.logs)

    def _changed(self, prefix: str) -> Iterator[Changed]:
        outputs = Outputs(self.top)
        if self.entries is None:
            yield from outputs.others_under("", prefix)
        for kind, *fields, name in self.entries or ():
            path = self.top / name
            if kind == "?":
                # Git lists a folder only if it is a repository of its own.
                if name.endswith("/"):
                    yield from outputs.others_under(name.rstrip("/"), prefix)
                elif not outputs.has_file(name):
                    yield Changed(prefix + name, path, is_tracked=False)
            elif fields[1].startswith("S") and (path / ".git").exists():
                inner = read_checkout(path)
                if kind == "u" or inner.commit != fields[5]:
                    yield Changed(prefix + name, path, True, inner.commit)
                yield from inner._changed(f"{prefix}{name}/")
            else:
                yield Changed(prefix + name, path, is_tracked=True)


def read_checkout(root: Path) -> Checkout:
    """Ask git once about the project in `root`. Raise `MachineError` if git refuses to answer."""
    root = root.resolve()
    top = find_top(root)
    if top is None or not shutil.which("git"):
        return Checkout(root)
    flags = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames")
    shown = ("--untracked-files=all", "--ignored=matching", "--ignore-submodules=none")
    # Without the ceiling, git would pass over a damaged repository and answer for one around it.
    ceiling = {"GIT_CEILING_DIRECTORIES": str(top.parent)}
    status = try_git(top, "status", *flags, *shown, env=ceiling, errors="surrogateescape")
    if status.code:
        raise damaged(top, status.stderr)
    lines = status.stdout.split("\0")[:-1]
    head = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# branch."))
    commit = None if head["branch.oid"] == "(initial)" else head["branch.oid"]
    if not commit and head.get("branch.head") == "(unknown)":
        raise damaged(top, "the current branch names no commit")
    entries = [line.split(" ", _FIELDS_BEFORE_PATH[line[0]]) for line in lines if line[0] != "#"]
    inside = f"{root.relative_to(top)}/"
    ignored_folders = (entry[1] for entry in entries if entry[0] == "!" and entry[1][-1] == "/")
    if any(map(inside.startswith, ignored_folders)):
        return Checkout(root)  # The repository ignores the project, so its commit says nothing.
    return Checkout(top, commit, tuple(entry for entry in entries if entry[0] != "!"))


class Outputs:
    """Tells what runs leave behind from the other untracked files. Names start at `top`."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._cache = cache_dir().resolve()
        self._folders = {"": False}

    def has_file(self, name: str) -> bool:
        """Say whether runs leave this file behind."""
        folder, _, base = name.rpartition("/")
        if self.has_folder(folder) or base == ".git" or _COVERAGE.fullmatch(base):
            return True
        return base in _REPORTS and _is_report(self._top / folder / _REPORTS[0])

    def others_under(self, start: str, prefix: str) -> Iterator[Changed]:
        """Yield the files under a folder that are no outputs. A link counts as a file."""
        if self.has_folder(start):
            return
        with contextlib.suppress(PermissionError, FileNotFoundError):
            for entry in list(os.scandir(self._top / start)):
                name = f"{start}/{entry.name}" if start else entry.name
                if entry.is_dir(follow_symlinks=False):
                    yield from self.others_under(name, prefix)
                elif not self.has_file(name):
                    yield Changed(prefix + name, Path(entry.path), is_tracked=False)

    def has_folder(self, name: str) -> bool:
        """Say whether runs leave this folder behind, or one that holds it."""
        if name not in self._folders:
            parent, _, base = name.rpartition("/")
            self._folders[name] = (
                self.has_folder(parent)
                or base in _OUTPUT_FOLDERS
                or base.endswith(".egg-info")
                or self._top / name == self._cache
                or any(_identity(self._top / name / mark) for mark in _OUTPUT_MARKS)
                or _is_coverage_site(self._top / name)
            )
        return self._folders[name]


def _is_report(path: Path) -> bool:
    """Say whether the harness wrote a `report.json`, which a project may also have as data."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return bool(re.match(rb'\{"format": ?\d+, ?"(id|exit_code)":', file.read(40)))
    return False


def _is_coverage_site(folder: Path) -> bool:
    """Say whether coverage wrote its pages here. Only git reads the `.gitignore` that it adds."""
    with contextlib.suppress(OSError):
        return (folder / ".gitignore").read_bytes().startswith(b"# Created by coverage.py")
    return False


def _output_files() -> set[tuple[int, int]]:
    """Return the files behind stdout and stderr, and those that a reader such as `tee` writes."""
    own = {found for number in (1, 2) if (found := _identity(Path(f"/dev/fd/{number}")))}
    written = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            # A pipeline is one process group, whose next program reads what this one prints.
            if os.getpgid(int(process.name)) == os.getpgrp() and _identity(process / "fd/0") in own:
                links = (process / "fd").iterdir()
                written |= {_identity(link) for link in links if link.lstat().st_mode & 0o200}
    return own | set(filter(None, written))


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
