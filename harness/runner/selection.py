"""Matches test ids: those that a request names, their files, and those that change."""

from collections.abc import Callable, Collection
from pathlib import Path

from harness.model import test_ids
from harness.model.test_ids import scope_of


def scopes_of(only: Collection[str]) -> set[str]:
    """Return the ids to run for `only`. A shared fixture stands for the tests that share it."""
    return set(map(scope_of, only))


def masked_ids(collected: list[str], public_id: Callable[[str], str]) -> dict[str, str]:
    """Return the real id of each test that has a secret in it, by the id with that masked."""
    return {public: test for test in collected if (public := public_id(test)) != test}


def in_order(tests: list[str], names: list[str]) -> list[str]:
    """Return the tests in the order of the names that select them. Any others come last."""
    place = {name: number for number, name in enumerate(dict.fromkeys(names))}

    def first_place(test: str) -> int:
        return next((place[one] for one in test_ids.owners(test) if one in place), len(place))

    return sorted(tests, key=first_place)


def red_before(tests: list[str], red: set[str], resumes: bool) -> list[str]:
    """Return the tests that were red, or with `resumes` the first of them and all that follow it.

    If none was red, all are returned, as under pytest's `--lf` and `--sw`.
    """
    found = [test for test in tests if test_ids.is_under(test, red)]
    if not found:
        return tests
    return tests[tests.index(found[0]) :] if resumes else found


def files_of(names: Collection[str], root: Path) -> list[str] | None:
    """Return the files to import for these ids, or None if one of them is a folder."""
    files = {test_ids.path_of(name) for name in names}
    return None if any((root / file).is_dir() for file in files) else sorted(files)


def pair_renamed(
    waiting: Collection[str], known: Collection[str], collected: list[str]
) -> dict[str, str]:
    """Return the new id of each waiting test that a later launch has collected under another.

    An id that holds a time or a random value differs in each process. Where a function has lost as
    many ids as it has gained, they are paired in order.
    """
    present = set(collected)
    if all(test in present for test in waiting):
        return {}
    old, new = _by_function(known, present), _by_function(collected, known)
    return {
        before: after
        for function, gone in old.items()
        if len(gone) == len(new.get(function, ()))
        for before, after in zip(gone, new[function], strict=True)
        if before in waiting
    }


def _by_function(tests: Collection[str], excluded: Collection[str]) -> dict[str, list[str]]:
    """Group the tests that are not excluded by their function."""
    functions: dict[str, list[str]] = {}
    for test in tests:
        if test not in excluded:
            functions.setdefault(test_ids.function_of(test), []).append(test)
    return functions
