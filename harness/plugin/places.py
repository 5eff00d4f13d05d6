"""Finds where an exception happened: in which statement of the test, and at which project line."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath
from types import FrameType
from typing import Any

_FOLDERS_OF_PACKAGES = {"site-packages", "dist-packages"}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
#: The project's root, as pytest spells it and with its links resolved.
_roots: list[PurePath] = []
#: The folders inside the project that hold no code of its own.
_foreign: list[PurePath] = []


def set_root(root: os.PathLike[str]) -> None:
    """Note the project's root. This must happen before any test can patch the file system."""
    _roots[:] = [PurePath(root), PurePath(os.path.realpath(root))]
    folders = PurePath(sys.prefix), PurePath(sys.base_prefix), PurePath(__file__).parent
    _foreign[:] = [folder for folder in folders if any(one in folder.parents for one in _roots)]


def locate(error: BaseException, node: object) -> dict[str, Any]:
    """Return a failure's `statement`, `place` and `warned_at_place`, or those that are known.

    `node` is the test or the collector that failed, or None.
    """
    frames = list(traceback.walk_tb(error.__traceback__))
    found: dict[str, Any] = {}
    try:
        for depth, (frame, line) in reversed(list(enumerate(frames))):
            if path := own_path(frame.f_code.co_filename):
                inward = [frame for frame, _ in frames[depth:]]
                found["place"] = f"{path}:{line}"
                found["warned_at_place"] = isinstance(error, Warning) and _warns_first(inward)
                break
        files = _files_of(node)
        statements = (
            _statement_at(frame.f_code.co_filename, line)
            for frame, line in frames
            if frame.f_code.co_filename in files
        )
        found["statement"] = "\n".join(dict.fromkeys(filter(None, statements)))
    except Exception:
        pass  # The test may have broken whatever reads files, and its failure must still be sent.
    return found


def own_path(file: str) -> str:
    """Return a file's path from the project's root, or "" if it is not the project's own code."""
    path = PurePath(os.path.normpath(file))
    root = next((root for root in _roots if root in path.parents), None)
    if root is None or any(folder in path.parents for folder in _foreign):
        return ""
    inside = path.relative_to(root)
    return inside.as_posix() if _FOLDERS_OF_PACKAGES.isdisjoint(inside.parts) else ""


def _warns_first(frames: list[FrameType]) -> bool:
    """Say whether a warning that the last of these frames raised is about the first one's call.

    It is if that frame called the function that warned. Otherwise the warning's `stacklevel`
    decides. The exception does not keep that, but Python has stamped the registry of the module
    that it points to with the latest version of the warning filters.
    """
    if len(frames) <= 2:
        return True
    first, *others = (
        frame.f_globals.get("__warningregistry__", {}).get("version", -1) for frame in frames
    )
    return bool(first > max(others))


def _files_of(node: Any) -> set[str]:
    """Return the file that a test was collected from, and the one that it was inherited from."""
    if node is None:
        return set()
    function: Any = getattr(node, "function", None)
    code = getattr(inspect.unwrap(function), "__code__", None)
    path = getattr(node, "path", None) or node.fspath  # pytest 6 has only the latter.
    return {str(path), getattr(code, "co_filename", "")}


def _statement_at(file: str, line: int) -> str:
    """Return the innermost statement at a line, with `#2`, `#3`, ... if its function repeats it."""
    scope = _parsed(file)
    while inner := [
        node
        for node in _statements_of(scope)
        if isinstance(node, _SCOPES) and node.body[0].lineno <= line <= (node.end_lineno or 0)
    ]:
        scope = inner[0]
    return _statements_by_line(scope).get(line, "")


@lru_cache(maxsize=16)
def _parsed(file: str) -> ast.AST:
    return ast.parse("".join(linecache.getlines(file)))


@lru_cache(maxsize=16)
def _statements_by_line(scope: ast.AST) -> dict[int, str]:
    """Return the text of the innermost statement for each line of a function, class or module."""
    seen: Counter[str] = Counter()
    by_line = {}
    for node in _statements_of(scope):
        text = _text_of(node)
        seen[text] += 1
        start = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
        for line in range(start, (node.end_lineno or start) + 1):
            by_line[line] = text if seen[text] == 1 else f"{text}  #{seen[text]}"
    return by_line


def _statements_of(scope: ast.AST) -> Iterator[ast.stmt]:
    """Yield a scope's statements in the order of the source, without those of nested scopes."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, (*_SCOPES, ast.expr)):
            yield from _statements_of(node)


def _text_of(node: ast.stmt) -> str:
    """Return a statement on one line, without its layout, comments, body or assertion message."""
    if isinstance(node, ast.Assert):
        return f"assert {ast.unparse(node.test)}"
    if isinstance(node, _SCOPES):
        return f"{'class' if isinstance(node, ast.ClassDef) else 'def'} {node.name}"
    return ast.unparse(node).partition("\n")[0]
