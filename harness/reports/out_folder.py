"""Clearing an `--out` folder of a previous result. Any other file there is the user's."""

from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from harness.base.errors import InputError
from harness.base.files import read_bytes, shown

T = TypeVar("T")


def recorded(folder: Path, stem: str, kind: type[T]) -> T | None:
    """Return the result that a previous command left in `STEM.json`, or None if there is none.

    Raise `InputError` if that file or `STEM.md` is not from such a command, since it would be lost.
    """
    record = folder / f"{stem}.json"
    if not record.exists():
        require_absent(record.with_suffix(".md"))
        return None
    try:
        return msgspec.json.decode(read_bytes(record), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise _in_the_way(record) from None


def require_absent(path: Path) -> None:
    """Raise `InputError` if a file is where a result is to go, although no result names it."""
    if path.exists():
        raise _in_the_way(path)


def remove(folder: Path, names: Collection[str]) -> None:
    """Delete the files with these names. A name that leads out of the folder is ignored."""
    for name in names:
        if name == Path(name).name and (folder / name).is_file():
            (folder / name).unlink()


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{shown(path)} is not from an earlier `harness {path.stem}`, and would be lost",
        "move it away, or choose another --out",
    )
