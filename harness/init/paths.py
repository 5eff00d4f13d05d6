"""The `paths` of a suite, with which it collects what pytest collects when it is given none."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.init.noxfile import NOXFILE, OWN_NOXFILE
from harness.init.other_tools.pytest_config import find_config, words_of
from harness.init.other_tools.translate import expand

#: The folder that a project without tests gets its first one in.
FIRST_FOLDER = "tests"
_COLLECTED = re.compile(r"(^|/)(test_[^/]*\.py|[^/]*_test\.py|test[^/]*\.txt|conftest\.py)$")
_TEST_FOLDERS = ("test", "tests", "testing")


@dataclass(frozen=True)
class Collection:
    """What a suite tells pytest to collect."""

    paths: tuple[str, ...]
    pytest_args: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def reaches(self, folder: str, files: Iterable[str]) -> bool:
        """Say whether it collects tests in a folder, going by the names of the project's files."""
        paths = [Path(path) for path in self.paths]
        tests = (Path(n) for n in files if n.startswith(f"{folder}/") and is_test_file(n))
        return any(path.is_relative_to(folder) for path in paths) or any(
            test.is_relative_to(path) for test in tests for path in paths
        )


def is_test_file(name: str) -> bool:
    """Say whether pytest collects a file under its default settings, or loads it as a conftest."""
    return bool(_COLLECTED.search(name))


def find_collection(
    root: Path, files: Iterable[str], env: Mapping[str, str], code: Sequence[str]
) -> Collection:
    """Return the paths that pytest starts from in `root`, and any arguments that they need.

    `files` are all the project's files, `env` has the suite's variables, and `code` has the folders
    of the projects in which a module of `testpaths` may lie.
    """
    config, settings = find_config(root)
    flags = [*words_of(settings, "addopts", config), *env.get("PYTEST_ADDOPTS", "").split()]
    stated = words_of(settings, "testpaths", config)
    paths, args, notes = [], [], []
    for entry in stated:
        is_module = "--pyargs" in flags and all(map(str.isidentifier, entry.split(".")))
        found = _module_paths(root, entry, code) if is_module else expand(root, entry)
        if is_module and not found:
            found, args = [entry], ["--pyargs"]  # A run then accepts a path that is not on disk.
        elif not found:
            notes.append(f"{config}: '{entry}' of testpaths was left out, since it matches nothing")
        elif glob.has_magic(entry):
            why = "since 'paths' takes no wildcards; add any later match by hand"
            notes.append(f"{config}: '{entry}' of testpaths was expanded, {why}")
        paths += found
    if "--pyargs" in flags:  # pytest would look for a module of a folder's name first.
        paths = [f"./{one}" if one.isidentifier() and one not in stated else one for one in paths]
    paths = list(dict.fromkeys(paths)) or _without_testpaths(root, files, bool(settings), flags)
    if config and _has_nearer_config(root, paths):
        args += ["-c", config]
    if "." in paths and {"--doctest-modules", "--doctest-plus"} & {*flags}:
        noxfile = OWN_NOXFILE if os.path.lexists(root / NOXFILE) else NOXFILE
        args.append(f"--ignore={noxfile}")
        notes.append(
            f"pytest imports every module for its doctests, and the new {noxfile} needs nox; "
            f"the suite ignores that file, and for plain pytest add {args[-1]} to 'addopts'"
        )
    return Collection(tuple(paths), tuple(args), tuple(notes))


def _module_paths(root: Path, module: str, code: Sequence[str]) -> list[str]:
    """Return the folder or file of a module among the sources, or nothing if it is not there.

    The ledger and bisection work with paths, so a path serves a suite better than the name.
    """
    stem = module.replace(".", "/")
    places = [f"{folder}/{layout}" for folder in code for layout in ("src", "lib", "python", ".")]
    names = [f"{place}/{stem}{end}" for end in ("/__init__.py", ".py", "/") for place in places]
    found = next((name for name in [*names, module] if (root / name).exists()), None)
    return [os.path.normpath(found.removesuffix("__init__.py"))] if found else []


def _without_testpaths(
    root: Path, files: Iterable[str], has_settings: bool, flags: Sequence[str]
) -> list[str]:
    """Return the root, which pytest searches, or the one folder that is sure to hold all it finds.

    Settings can make pytest collect any file or pass over any folder, so only the root is right
    for a project that has some.
    """
    names = [name for name in files if not name.startswith(".")]
    tops = {name.partition("/")[0] for name in names if is_test_file(name)}
    if len(tops) == 1 and not has_settings and not flags and (root / min(tops)).is_dir():
        return [min(tops)]
    custom = [name for name in _TEST_FOLDERS if any((root / name).glob("**/*.py"))]
    collects_others = any(flag.startswith("--doctest") for flag in flags) or (
        "python_files" in find_config(root)[1]
    )
    return ["."] if tops or collects_others else custom or [FIRST_FOLDER]


def _has_nearer_config(root: Path, paths: Sequence[str]) -> bool:
    """Say whether naming these paths would make pytest take another file than the root's.

    pytest looks for its settings from the folder that the paths have in common, upwards.
    """
    found = [os.path.normpath(root / path) for path in paths if (root / path).exists()]
    common = Path(os.path.commonpath(found)) if found else root
    if not common.is_relative_to(root):
        return True
    below = [one for one in (common, *common.parents) if one != root and one.is_relative_to(root)]
    return any(folder.is_dir() and find_config(folder)[0] for folder in below)
