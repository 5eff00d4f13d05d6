"""Finds the folder that `--out` names, and clears it before a command can fail."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.cli import run_args


def named_out(args: Sequence[str]) -> Path | None:
    """Return the path that `--out` names among some words, even if others of them are wrong."""
    ours, _ = run_args.split_flags(args, {"--out": True})
    folder = ours[-1].removeprefix("--out=") if ours and ours[-1] != "--out" else ""
    return Path(folder) if folder else None


def out_folder(args: Sequence[str]) -> Path | None:
    """Return the path that `--out` names, if that is a folder."""
    path = named_out(args)
    return path if path and os.path.isdir(path) else None  # noqa: PTH112


def clear_out(out: Path | None) -> None:
    """Delete an earlier report in `--out`, so that it can't be taken for this command's."""
    if out and os.path.lexists(out):
        from harness.reports import save

        save.clear(out)
