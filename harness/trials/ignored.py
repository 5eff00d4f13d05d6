"""The data that git ignores and tests may need, which a checkout gets from the working tree.

What a build wrote must stay behind, or an old commit would run today's code. So an ignored folder
is left out if it holds any source or compiled file, and so is such a file by itself.
"""

import os
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness.base.changes import Outputs
from harness.base.git import try_git

#: A larger file is linked to and not copied, and so is a folder with more files than this.
MAX_COPIED_BYTES, MAX_COPIED_FILES = 4 * 2**20, 2000

_BUILT = {
    *(".so", ".pyd", ".dylib", ".o", ".a", ".pyc", ".whl", ".cubin", ".fatbin", ".ptx"),
    *(".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".ninja", ".cmake"),
}


def ignored_data(top: Path, is_built: bool) -> list[str]:
    """Return the paths of the ignored data in the working tree at `top`.

    If the project `is_built`, an ignored Python file counts as the build's too. Otherwise nothing
    would write it again, so the checkout needs it.
    """
    flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listed = try_git(top, "ls-files", *flags, errors="surrogateescape").stdout.split("\0")[:-1]
    outputs, data = Outputs(top), []
    # Git also lists a folder that is not ignored itself, if all that it holds is.
    parents = {f"{parent}/" for name in listed for parent in Path(name).parents}
    for name in (one for one in listed if one not in parents):
        path = top / name
        if path.is_dir():
            name = name.rstrip("/")
            if outputs.has_folder(name):
                continue
            files = list(islice(_files_under(path), MAX_COPIED_FILES + 1))
            if not any(_is_code(file, python=True) for file in files):
                is_whole = len(files) > MAX_COPIED_FILES or path.is_symlink()
                data += [name] if is_whole else [str(file.relative_to(top)) for file in files]
        elif not outputs.has_file(name) and not _is_code(path, python=is_built):
            data.append(name)
    return data


def bring(names: list[str], top: Path, tree: Path) -> None:
    """Put these files of the working tree into a checkout, unless it has its own."""
    for name in names:
        source, target = top / name, tree / name
        is_blocked = any(one.is_file() or one.is_symlink() for one in _parents_in(tree, name))
        if os.path.lexists(target) or is_blocked or not os.access(source, os.R_OK):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_file() and source.stat().st_size <= MAX_COPIED_BYTES:
            shutil.copy2(source, target)
        else:
            target.symlink_to(source)


def _parents_in(tree: Path, name: str) -> Iterator[Path]:
    return (tree / parent for parent in Path(name).parents)


def _files_under(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _is_code(file: Path, python: bool) -> bool:
    return file.suffix in _BUILT or ".so" in file.suffixes or (python and file.suffix == ".py")
