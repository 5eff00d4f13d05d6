"""An editable install of a compiled project, with the compiled parts private to one environment.

Backends build editable extensions into the source tree, where environments would overwrite each
other's. Here a wheel is installed and its packages are moved aside. Python files then come from
the sources, and a finder supplies the modules that only the build has.
"""

import filecmp
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from harness.base.text import some
from harness.envs.packages import InstalledPackage
from harness.envs.project.sources import Sources

#: The start of the name of each project's module in site-packages, which holds its finder.
#: The plugin finds them by it.
MODULE = "_harness_project"
#: pytest imports these from each folder on the way to the tests.
_OF_TESTS = ("__init__", "conftest")
_TESTS_INSIDE = (
    "the tests lie inside the package {name}, which is imported from a wheel; if pytest can't "
    "import them, give the suite 'pytest-args: [--pyargs]' and name their modules in 'paths'"
)

# This runs in the environment under test, on any Python from 3.9.
_FINDER = """\
import os, sys

PLACES = {places!r}
PACKAGES = {packages!r}
TOPS = {{os.path.basename(folder[:-1]) for folder in PACKAGES}}


def without_leftover(name, path):
    # Finds a module of the sources, passing over an extension that our build did not make.
    from importlib import machinery

    for folder in path:
        stem = os.path.join(folder, name.rpartition(".")[2])
        if stem.startswith(PACKAGES):
            for left in (stem + suffix for suffix in machinery.EXTENSION_SUFFIXES):
                if os.path.exists(left):
                    finder = machinery.FileFinder(folder, (machinery.SourceFileLoader, [".py"]))
                    if spec := finder.find_spec(name):
                        return spec
                    message = "the project's build made no " + name + ", so " + left + " is stale"
                    raise ModuleNotFoundError(message, name=name)
    return None


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in PLACES:
            return without_leftover(name, path) if path and name.partition(".")[0] in TOPS else None
        if not PLACES[name]:
            raise ModuleNotFoundError("the project's build does not install " + name, name=name)
        from importlib import machinery, util

        if not os.path.isdir(PLACES[name]):
            return util.spec_from_file_location(name, PLACES[name])
        spec = machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations.append(PLACES[name])
        return spec


sys.meta_path.insert(0, Finder)
"""


def redirect(
    package: InstalledPackage, sources: Sources, slot: str, built: Path, tests: Sequence[Path]
) -> dict[Path, str]:
    """Move an installed wheel's files to `built`, and import its Python files from the sources.

    A file of the sources that differs from the wheel's is never used, since it may be left from an
    earlier build of the user's own. Returns the files of the sources that the tests get in place of
    the wheel's, each with its path in the wheel. `tests` are the paths of the suite.
    """
    site, files = package.info.parent, _own_files(package)
    for name in files:
        (built / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).rename(built / name)
    for top in set(map(_top, files)):
        if (site / top).is_dir() and not any(path.is_file() for path in (site / top).rglob("*")):
            shutil.rmtree(site / top)
    parents = _source_parents(files, sources)
    twins = {name: parents[top] / name for name in files if (top := _top(name)) in parents}
    twins = {name: path for name, path in twins.items() if path.is_file()}
    differing = {n for n, path in twins.items() if not filecmp.cmp(path, built / n, shallow=False)}
    # The finder can't replace a file that is opened by its path, so its whole package must come
    # from the wheel.
    for name in differing:
        if not _module_name(name) or re.search(r"/(__init__\.py|[^./]+\.so)$", name):
            parents.pop(_top(name), None)
    # The same goes for a library that is loaded by its path, unless the package holds the tests.
    parents = {
        top: folder
        for top, folder in parents.items()
        if any(test.is_relative_to(folder / top) for test in tests)
        or not _has_only_libraries(built, [name for name in files if _top(name) == top])
    }
    live = {n: path for n, path in twins.items() if n not in differing and _top(n) in parents}
    places: dict[str, str] = {}
    for name in filter(_module_name, files):
        parent = parents.get(_top(name))
        if not name.endswith(".py") or name not in live:
            if name.endswith(".so") or _module_name(name) not in places:
                places[_module_name(name)] = str(built / name)
            for folder in PurePosixPath(name).parents[:-1]:
                if parent and not (parent / folder).exists():
                    places.setdefault(".".join(folder.parts), str(built / folder))
    if sources.metadata.table("build-system").get("build-backend") == "mesonpy":
        places = dict.fromkeys(_left_out(files, parents, sources, tests), "") | places
    packages = [parent / top for top, parent in parents.items()]
    _write_finder(site, slot, places, [*dict.fromkeys(parents.values()), built], packages)
    # A module that comes from the wheel, such as a generated `__init__.py`, brings its folder too.
    inits = (name for name in files if "/__init__." in name and _module_name(name) in places)
    folders = tuple(name.rpartition("/")[0] + "/" for name in inits)
    return {
        path: name
        for name, path in live.items()
        if _module_name(name) not in places and not name.startswith(folders)
    }


def _left_out(
    files: list[str], parents: Mapping[str, Path], sources: Sources, tests: Sequence[Path]
) -> Iterator[str]:
    """Yield the modules of the project's packages that its wheel lacks, other than its tests'.

    Meson installs only the files that `meson.build` lists, and its own editable install imports no
    others. So a module that is missing from that list must fail the tests here too.
    """
    in_wheel = set(map(_module_name, files))
    for path in (sources.root / name for name in sources.files if name.endswith(".py")):
        for top, parent in parents.items():
            if path.is_relative_to(parent / top) and not any(map(path.is_relative_to, tests)):
                module = _module_name(path.relative_to(parent).as_posix())
                holds_tests = any(test.is_relative_to(path.parent) for test in tests)
                if module not in in_wheel and not (holds_tests and path.stem in _OF_TESTS):
                    yield module


def prefer_installed(package: InstalledPackage, slot: str, tests: Sequence[Path]) -> str:
    """Make an installed wheel's modules win over any others of the same names. Return a hint or "".

    In a flat layout, pytest would otherwise import the sources from its working folder. Those of
    the suite's paths, `tests`, that are subpackages still come from the sources.
    """
    site, files = package.info.parent, _own_files(package)
    modules = {name: file for file in files if (name := _module_name(file))}
    # Under a namespace package, these are the first regular ones.
    tops = {
        name: file for name, file in modules.items() if modules.keys().isdisjoint(_parents(name))
    }
    places, hint = {name: str(site / file) for name, file in tops.items()}, ""
    for path in tests:
        folder = path if path.is_dir() else path.parent
        parts = list(
            takewhile(lambda one: (one / "__init__.py").exists(), [folder, *folder.parents])
        )
        if parts and parts[-1].name in tops:
            hint = _TESTS_INSIDE.format(name=parts[-1].name)
            if len(parts) > 1:
                places[".".join(one.name for one in reversed(parts))] = str(folder / "__init__.py")
    _write_finder(site, slot, places, [], [])
    with (site / f"{MODULE}_{slot}.py").open("a") as finder:
        finder.write(f"\nSITE = {str(site)!r}\nINSTALLED = {sorted(modules)!r}\n")
    return hint


def remove_redirect(site: Path, slot: str) -> None:
    """Remove the finder that `redirect` or `prefer_installed` added to an environment."""
    for suffix in (".pth", ".py"):
        (site / f"{MODULE}_{slot}{suffix}").unlink(missing_ok=True)


def hint_on_built_files(built: Path, live: Collection[str]) -> str:
    """Return a hint if a package that comes from the sources has built files that it may open.

    `live` are the paths in the wheel of the files that come from the sources.
    """
    tops, files = set(map(_top, live)), (path for path in built.rglob("*") if path.is_file())
    names = sorted(path.relative_to(built).as_posix() for path in files)
    unseen = [
        one for one in names if _top(one) in tops and one not in live and _is_data(built, one)
    ]
    if not unseen:
        return ""
    return (
        f"the project's build made {some(unseen)}, which its sources don't have beside them; "
        "if the code opens such a file by its path, set 'editable: false' in the suite's 'project'"
    )


def _is_data(built: Path, file: str) -> bool:
    """Say whether a file of a wheel can only be opened by its path, and not be imported."""
    if not _module_name(file):
        return True
    return file.endswith(".so") and not re.search(
        rb"PyInit|PyModExport", (built / file).read_bytes()
    )


def _has_only_libraries(built: Path, files: Sequence[str]) -> bool:
    """Say whether a package has shared libraries, and no extension that could be linked to them."""
    shared = [file for file in files if re.search(r"\.(so|dylib)(\.[0-9]+)*$", file)]
    return bool(shared) and all(_is_data(built, file) for file in shared)


def _own_files(package: InstalledPackage) -> list[str]:
    """Return a package's files in site-packages, less its metadata and its `.pth` files."""
    names = (row[0] for row in package.record())
    return [
        name
        for name in names
        if not name.startswith(("..", "/", f"{package.info.name}/")) and not name.endswith(".pth")
    ]


def _parents(module: str) -> list[str]:
    """Return `a` and `a.b` for `a.b.c`."""
    parts = module.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts))]


def _top(file: str) -> str:
    """Return the first part of a path in a wheel."""
    return file.partition("/")[0]


def _module_name(file: str) -> str:
    """Return the name by which a file is imported, or "" if it can't be."""
    *folders, last = file.split("/")
    parts = [*folders, last.partition(".")[0]]
    importable = last.endswith((".py", ".so")) and all(part.isidentifier() for part in parts)
    return ".".join(parts).removesuffix(".__init__") if importable else ""


def _source_parents(files: list[str], sources: Sources) -> dict[str, Path]:
    """Return for each top-level name the folder of the sources with most of its Python files."""
    in_wheel = {name for name in files if name.endswith(".py")}
    votes: dict[str, Counter[tuple[str, ...]]] = {}
    for source in sources.files:
        parts = tuple(source.split("/"))
        for cut in range(len(parts)):
            if "/".join(parts[cut:]) in in_wheel:
                votes.setdefault(parts[cut], Counter())[parts[:cut]] += 1
    return {
        top: sources.root.joinpath(*min(counts, key=lambda parent: (-counts[parent], len(parent))))
        for top, counts in votes.items()
    }


def _write_finder(
    site: Path, slot: str, places: Mapping[str, str], folders: list[Path], packages: list[Path]
) -> None:
    """Make Python import each module of `places` from its path, and search `folders` too.

    `packages` are the folders of the sources from which no extension may be imported.
    """
    prefixes = tuple(f"{package}/" for package in packages)
    module = f"{MODULE}_{slot}"
    (site / f"{module}.py").write_text(_FINDER.format(places=dict(places), packages=prefixes))
    (site / f"{module}.pth").write_text("\n".join([*map(str, folders), f"import {module}", ""]))
