"""Collects the Python examples of a Markdown file as tests."""

from __future__ import annotations

import codecs
import contextlib
import re
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pytest

from .markdown import Block, python_blocks

SUFFIXES = (".md", ".markdown")
DEFINES_TESTS = re.compile(r"^(def test|async def test|class Test|@pytest\.fixture)", re.MULTILINE)


class Collector:
    """Takes a Markdown file that is named to pytest, unless another plugin has taken it."""

    if hasattr(pytest, "version_tuple"):

        @pytest.hookimpl(hookwrapper=True)
        def pytest_collect_file(
            self, file_path: Path, parent: pytest.Collector
        ) -> Generator[None, Any, None]:
            outcome = yield
            if _is_ours(file_path, parent, outcome):
                outcome.force_result([Page.from_parent(parent, path=file_path)])

    else:  # pytest 6

        @pytest.hookimpl(hookwrapper=True)
        def pytest_collect_file(  # type: ignore[misc]
            self, path: Any, parent: pytest.Collector
        ) -> Generator[None, Any, None]:
            outcome = yield
            if _is_ours(path, parent, outcome):
                outcome.force_result([Page.from_parent(parent, fspath=path)])


def _is_ours(path: Any, parent: pytest.Collector, outcome: Any) -> bool:
    return (
        str(path).lower().endswith(SUFFIXES)
        and parent.session.isinitpath(path)
        and not outcome.excinfo
        and not outcome.get_result()
    )


class Page(pytest.Module):
    """A Markdown file as a test module.

    The blocks that define tests make up the module. Each other block is a case of `test_example`.
    """

    def _getobj(self) -> ModuleType:
        """Build the module, where pytest would import one."""
        path = Path(getattr(self, "path", None) or self.fspath)
        blocks = list(python_blocks(self._read(path)))
        if not blocks:
            raise self.CollectError(f"{path} has no example: start one with ```python")
        module = ModuleType(path.stem)
        module.__file__ = str(path)
        scripts = []
        for block in blocks:
            if not block.skip and DEFINES_TESTS.search(block.source):
                self._define(block, path, vars(module))
            else:
                scripts.append(block)
        if scripts:
            name = "test_example"
            while name in vars(module):
                name += "_"
            names = {**vars(module), "__name__": "__main__"}
            vars(module)[name] = _test_of(_BlockRunner(path, scripts, names))
        return module

    def _define(self, block: Block, path: Path, names: dict[str, Any]) -> None:
        """Run a block that defines tests, and refuse one that hides an earlier test."""
        tests = {name: names[name] for name in names if name.startswith(("test", "Test"))}
        exec(_compile(block, path), names)
        for name, test in tests.items():
            if callable(test) and names.get(name) is not test:
                raise self.CollectError(
                    f"{path}:{block.line}: {name} hides a test of that name above; rename one"
                )

    def _read(self, path: Path) -> str:
        data = path.read_bytes()
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            return data.decode("utf-16" if is_utf16 else "utf-8-sig")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise self.CollectError(f"{path}:{line}: not UTF-8; save the file as UTF-8") from None


class _BlockRunner:
    """Runs each block after those above it, even if they are deselected or on another worker."""

    def __init__(self, path: Path, blocks: list[Block], names: dict[str, Any]) -> None:
        self.blocks = blocks
        self._path = path
        self._first_names = names
        self._names = dict(names)
        self._next = 0

    def run(self, index: int) -> None:
        """Run the block at `index`, after those above it that have not run in this process."""
        __tracebackhide__ = True
        if index < self._next:
            self._names, self._next = dict(self._first_names), 0
        above, self._next = self.blocks[self._next : index], index + 1
        for block in above:
            # A block's failure is charged to its own test.
            with contextlib.suppress(Exception, SystemExit, pytest.fail.Exception, Skipped):
                self._execute(block)
        self._execute(self.blocks[index])

    def _execute(self, block: Block) -> None:
        __tracebackhide__ = True
        if block.skip:
            pytest.skip(f"the example at line {block.line} is marked skip")
        if re.match(r"(\s*#.*\n)*\s*>>>", block.source):
            _run_doctest(block, self._path, self._names)
        else:
            exec(_compile(block, self._path), self._names)


Skipped = pytest.skip.Exception


def _test_of(runner: _BlockRunner) -> Any:
    """Return a test function that has one case for each of the runner's blocks."""

    @pytest.mark.parametrize("example", range(len(runner.blocks)), ids=list(_ids(runner.blocks)))
    def test_example(example: int) -> None:
        __tracebackhide__ = True
        runner.run(example)

    return test_example


def _ids(blocks: list[Block]) -> Iterator[str]:
    """Yield each block's id from its heading, so that a ledger entry outlives other edits."""
    seen: Counter[str] = Counter()
    for block in blocks:
        seen[block.section] += 1
        yield block.section + (f".{seen[block.section]}" if seen[block.section] > 1 else "")


def _compile(block: Block, path: Path) -> CodeType:
    """Compile a block, padded so that errors name its lines in the Markdown file."""
    __tracebackhide__ = True
    return compile("\n" * block.line + block.source, str(path), "exec", dont_inherit=True)


def _run_doctest(block: Block, path: Path, names: dict[str, Any]) -> None:
    __tracebackhide__ = True
    import doctest

    test = doctest.DocTestParser().get_doctest(
        block.source, {}, block.section, str(path), block.line
    )
    test.globs = names
    report: list[str] = []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    if runner.run(test, out=report.append, clear_globs=False).failed:
        raise AssertionError("".join(report).lstrip("*\n"))
