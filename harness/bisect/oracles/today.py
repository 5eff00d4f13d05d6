"""Today's tests on old code: which files of the bad end are laid over a commit.

A commit's own tests can't tell when a bug came in if they were moved, renamed or written later.
"Today" is the bad end, be it the working tree or a commit.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from enum import Enum
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from harness.base.changes import read_checkout
from harness.base.git import git, try_git
from harness.config import CONFIG_NAME, Project
from harness.model import test_ids
from harness.trials.checkout import Code
from harness.trials.trial import scope_of

_CONFTEST = "conftest.py"


class Laid(Enum):
    """How much of today is laid over a commit. `tests` and `suite` are values of `--todays`."""

    #: The files of the red tests, the config and the ledger, and any file that the commit lacks
    #: in the folders of those tests.
    TESTS = "tests"
    #: Each `conftest.py` above those tests as well, since a fixture may set a benchmark's size.
    HELPERS = "helpers"
    #: The same, without the files that the commit lacks. Those may be new code that is slow.
    BENCHMARKS = "benchmarks"
    #: All files under the suite's paths as well, and each `conftest.py` above the red tests.
    SUITE = "suite"
    NOTHING = "nothing"


class Today:
    """The files of the bad end, and how each commit differs from them.

    Unless a name says otherwise, paths start at the top of the repository.
    """

    def __init__(
        self, project: Project, suite: str, head: str, is_working_tree: bool, tests: Collection[str]
    ) -> None:
        """`project` has today's config, and lies in the user's repository. `head` is its commit."""
        self._project, self._suite_name = project, suite
        self._root, self.head = project.root, head
        self._prefix = git(project.root, "rev-parse", "--show-prefix")
        #: The files in which the working tree differs from `head`, if it is the bad end.
        self.uncommitted: frozenset[str] = frozenset()
        if is_working_tree:
            checkout = read_checkout(project.root)
            names = (file.name for file in checkout.changed if not file.commit)
            self.uncommitted = frozenset(names) - checkout.logs
        self._test_files = {test_ids.path_of(scope) for test in tests if (scope := scope_of(test))}
        scopes = [scope for scope in map(scope_of, tests) if not test_ids.is_path(scope)]
        self._functions = sorted(set(map(test_ids.function_of, scopes)))
        # A folder's id stands for its `conftest.py`.
        files = (one if Path(one).suffix else f"{one}/{_CONFTEST}" for one in self._test_files)
        self._files = set(map(self.from_top, files))
        self._folders = {PurePosixPath(file).parent for file in self._files}
        self._above = {parent for file in self._files for parent in PurePosixPath(file).parents}
        paths = project.suite(suite).paths
        self._suite = {PurePosixPath(self.from_top(test_ids.path_of(path))) for path in paths}
        self._config, self._ledger = map(self.from_top, (CONFIG_NAME, project.config.ledger))
        self.code, self.moved = cache(self._code), cache(self._moved)

    def from_top(self, path: str) -> str:
        """Return a path from the project's root as one from the top of the repository."""
        return os.path.normpath(self._prefix + path)

    def as_at(self, commit: str, test: str) -> "Today":
        """Return an earlier commit in the place of today, for laying its version of one test."""
        return Today(self._project, self._suite_name, commit, False, [test])

    def has_edits_since(self, commit: str) -> bool:
        """Say whether a file of the red tests was edited after a commit, and maybe restored."""
        paths = [f":(top,literal){file}" for file in self._files]
        walk = ("rev-list", "-1", f"{commit}..{self.head}", "--", *paths)
        return bool(paths and (self._files & self.uncommitted or git(self._root, *walk)))

    def has_other_tests(self, code: Code) -> bool:
        """Say whether a file of the red tests is among those that were laid over a commit."""
        return not self._files.isdisjoint(code.restored | code.copied)

    def differing(self, commit: str) -> set[str]:
        """Return the files in which today differs from a commit."""
        names = self._listed("diff-tree", "-r", "--no-renames", "--name-only", commit, self.head)
        return {*names, *self.uncommitted}

    def left_beside_tests(self, code: Code) -> list[str]:
        """Return the files in the tests' own folders that differ from today's and were not laid."""
        left = self.differing(code.commit) - code.restored - code.copied
        folders = self._folders - {PurePosixPath(self.from_top("."))}
        return sorted(name for name in left if not folders.isdisjoint(PurePosixPath(name).parents))

    def _code(self, commit: str, laid: Laid) -> Code:
        """Return a commit with today's files. Those in which it does not differ are left out."""
        if laid is Laid.NOTHING or not self._files:
            return Code(commit)
        has = set(self._listed("ls-tree", "-r", "--full-tree", "--name-only", commit))

        def chosen(names: Collection[str]) -> frozenset[str]:
            return frozenset(name for name in names if self._is_laid(name, name in has, laid))

        copied = chosen(self.uncommitted)
        restored = chosen(self.differing(commit)) - copied
        source = self.head if restored else ""
        return Code(commit, restored, source, copied, laid=laid.value if restored or copied else "")

    def _is_laid(self, name: str, commit_has_it: bool, laid: Laid) -> bool:
        if name == self._config:
            return commit_has_it  # A commit that has none gets today's in any case.
        if name in self._files or name == self._ledger:
            return True
        path = PurePosixPath(name)
        is_above = path.parent in self._above
        if laid is not Laid.TESTS and is_above and path.name == _CONFTEST:
            return True
        if laid is Laid.SUITE and not self._suite.isdisjoint((path, *path.parents)):
            return True
        is_beside = laid is not Laid.BENCHMARKS and not self._folders.isdisjoint(path.parents)
        return not commit_has_it and (
            is_beside or (is_above and path.name in (_CONFTEST, "__init__.py"))
        )

    def _moved(self, commit: str) -> tuple[tuple[str, str], ...]:
        """Return each file or function of the tests that was elsewhere at a commit, and where.

        A file has moved if git says so. A function has moved if its own file did not have its name,
        and just one other file had it that has lost it since. The ids are like the tests' own.
        """
        flags = ("-r", "-M", "--diff-filter=R", "--name-status", "--relative")
        fields = self._listed("diff-tree", *flags, commit, self.head)
        renames = zip(fields[2::3], fields[1::3], strict=True)
        moved = {new: old for new, old in renames if new in self._test_files}
        then = self._files_naming(commit)
        for function in self._functions:
            name, path = test_ids.names_of(function)[-1], test_ids.path_of(function)
            lost = then[name] - self._files_naming_today[name]
            if moved.get(path, path) not in then[name] and len(lost) == 1:
                moved[function] = test_ids.moved(function, {path: lost.pop()})
        return tuple(sorted(moved.items()))

    @cached_property
    def _files_naming_today(self) -> dict[str, set[str]]:
        return self._files_naming(None if self.uncommitted else self.head)

    def _files_naming(self, commit: str | None) -> dict[str, set[str]]:
        """Return the Python files that have each function's name, at a commit or else now."""
        files: dict[str, set[str]] = defaultdict(set)
        if names := {test_ids.names_of(function)[-1] for function in self._functions}:
            flags = ("-z", "-o", "-w", "-F", "--no-line-number", "--no-column", "--no-full-name")
            where = (commit or "--untracked", "--", "*.py")
            found = try_git(self._root, "grep", *flags, "-f", "-", *where, stdin="\n".join(names))
            for path, name in re.findall(r"([^\0]+)\0(.+)\n", found.stdout):
                files[name].add(path.removeprefix(f"{commit}:"))
        return files

    def _listed(self, command: str, *args: str) -> list[str]:
        return try_git(self._root, command, "-z", *args).stdout.split("\0")[:-1]
