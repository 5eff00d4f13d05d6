"""The grammar of test ids. No other module splits an id by hand.

A test id is pytest's node id: `tests/test_fft.py::TestReal::test_size[float32-8]`. It has a path,
then names joined by `::`, then parameters in brackets. The parameters may hold any text, `::` and
brackets included, and a path may hold brackets too.

Three kinds of result belong to no single test, and have ids of their own:

- A module that can't be imported has its path, and a class has its path and names.
- A shared fixture has `SCOPE::fixture:NAME`, where SCOPE is the id of what shares it.
- The project's root folder is `.`.
"""

import re
from collections.abc import Collection, Iterator, Mapping

SEPARATOR = "::"
_GROUP = re.compile(r"@[^\]@]*$")
_FIXTURE = re.compile("::fixture:(?!:)")  # With one more colon, `fixture` is a class's name.


def split(test: str) -> tuple[str, str]:
    """Return the path of an id, and all that follows it. The second is empty for a bare path."""
    path, _, inside = test.partition(SEPARATOR)
    return path, inside


def join(*parts: str) -> str:
    """Make an id from a path and the names inside it."""
    return SEPARATOR.join(parts)


def path_of(test: str) -> str:
    """Return the file or folder of an id."""
    return split(test)[0]


def moved(test: str, places: Mapping[str, str]) -> str:
    """Return the id that a test has if each of some functions or files is given another id."""
    old = next((part for part in (function_of(test), path_of(test)) if part in places), "")
    return places.get(old, "") + test.removeprefix(old)


def is_path(test: str) -> bool:
    """Say whether an id names a whole file or folder, and nothing inside a file."""
    return SEPARATOR not in test


def function_of(test: str) -> str:
    """Return an id without its parameters."""
    inside = test.find(SEPARATOR)
    bracket = test.find("[", inside) if inside >= 0 else -1
    return test if bracket < 0 else test[:bracket]


def without_group(test: str) -> str:
    """Return an id without the `@group` that xdist adds to the tests of an `xdist_group`."""
    path, inside = split(test)
    return join(path, _GROUP.sub("", inside)) if inside else test


def names_of(test: str) -> list[str]:
    """Return the classes and the function of an id, outermost first, without the parameters."""
    return function_of(test).split(SEPARATOR)[1:]


def owners(test: str) -> Iterator[str]:
    """Yield the id itself, then its classes, its module and its folders, up to the root."""
    yield test
    path, names = path_of(test), names_of(test)
    for count in reversed(range(len(names))):
        yield join(path, *names[:count])
    while "/" in path:
        path = path.rpartition("/")[0]
        yield path
    if path != ".":
        yield "."


def is_under(test: str, scopes: Collection[str]) -> bool:
    """Say whether `scopes` has the test itself, or a class, module or folder that holds it."""
    return any(owner in scopes for owner in owners(test))


def scope_of(test: str) -> str:
    """Return the id of what shares a fixture, for a fixture's id, and any other id unchanged."""
    scope = _FIXTURE.split(test)[0]
    return scope if function_of(scope) == scope else test


def is_fixture(test: str) -> bool:
    """Say whether an id is that of a shared fixture."""
    return scope_of(test) != test


def fixture_name(fixture: str) -> str:
    """Return the name in the id of a shared fixture."""
    return _FIXTURE.split(fixture)[-1]
