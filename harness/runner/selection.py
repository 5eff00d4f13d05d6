"""Which of the collected tests belong to a run that names its tests."""

from collections.abc import Collection
from pathlib import Path

from harness.model import test_ids
from harness.model.test_ids import scope_of


def named(only: Collection[str]) -> set[str]:
    """A shared fixture's id stands for the tests that share it."""
    return set(map(scope_of, only))


def files_of(names: Collection[str], root: Path) -> list[str] | None:
    """The files to import for these ids; None if that is not known without looking."""
    files = {test_ids.path_of(name) for name in names}
    return None if any((root / file).is_dir() for file in files) else sorted(files)


def renamed(waiting: Collection[str], known: Collection[str], now: list[str]) -> dict[str, str]:
    """Ids that hold a time or a random value differ in each process. Pairs old with new ones."""
    present = set(now)
    if all(test in present for test in waiting):
        return {}
    old, new = _by_function(known, present), _by_function(now, known)
    return {
        before: after
        for function, gone in old.items()
        if len(gone) == len(new.get(function, ()))
        for before, after in zip(gone, new[function], strict=True)
        if before in waiting
    }


def _by_function(tests: Collection[str], but: Collection[str]) -> dict[str, list[str]]:
    functions: dict[str, list[str]] = {}
    for test in tests:
        if test not in but:
            functions.setdefault(test_ids.function_of(test), []).append(test)
    return functions
