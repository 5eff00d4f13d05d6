"""Whether a test's source shows that its result can vary from run to run."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from harness.base.errors import HarnessError
from harness.base.files import read_text
from harness.model import test_ids

#: Signs of chance that no seed removes: entropy, threads, unseeded generators and clocks.
_ALWAYS = re.compile(
    r"\b(urandom|getrandom|SystemRandom|secrets\.\w+|uuid[14]|Thread|\w+PoolExecutor|mark\.flaky)\b"
    r"|\b(default_rng|Random|RandomState|seed)\((None)?\)"
    r"|\b((time|perf_counter|monotonic)(_ns)?|getpid)\(\)[^\n,]* [%<>&]"
)
#: Random numbers, which are a sign of chance unless the same code has a fixed seed.
_DRAWS = re.compile(r"\brandom\.\w|\btorch\.rand|@given\b")
_SEEDED = re.compile(r"(seed|default_rng|RandomState|Random|PRNGKey|random\.key) ?[(=] ?(\d|SEED)")

#: A function's name and its source without comments. Code that always runs has the name "".
_Piece = tuple[str, str]


def shows_chance(root: Path, test: str) -> bool:
    """Say whether a test uses threads, clocks or random numbers with no fixed seed.

    This reads the test, and every function that it names, however indirectly, in its own file or in
    a `conftest.py` above it. A sign only makes confirmation take more runs.
    """
    file = test_ids.path_of(test)
    paths = [root / file, *(root / folder / "conftest.py" for folder in Path(file).parents)]
    pieces = [piece for path in paths for piece in _pieces(path, _modified(path))]
    names = {"", *test_ids.names_of(test)[-1:]}
    while True:
        source = "\n".join(text for name, text in pieces if name in names)
        if (words := set(re.findall(r"\w+", source))) <= names:
            break
        names |= words
    return bool(_ALWAYS.search(source) or (_DRAWS.search(source) and not _SEEDED.search(source)))


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns if path.is_file() else 0


@lru_cache(maxsize=64)
def _pieces(path: Path, modified: int) -> tuple[_Piece, ...]:
    """Return the pieces of a file, or none if it can't be read. `modified` keys the cache."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return tuple(_split(ast.parse(read_text(path)).body))
    except (HarnessError, SyntaxError, RecursionError):
        return ()


def _split(body: list[ast.stmt]) -> Iterator[_Piece]:
    """Yield each function and method, each other statement, and names imported for chance."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _split(node.body)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            text = ast.unparse(node)
            always_runs = "autouse=True" in text or node.name.lower().startswith(
                ("setup", "pytest_", "__")
            )
            yield "" if always_runs else node.name, text
        elif not isinstance(node, ast.Import | ast.ImportFrom):
            yield "", ast.unparse(node)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").endswith(
            ("random", "secrets")
        ):
            yield from ((one.asname or one.name, f"{node.module}.{one.name}") for one in node.names)
