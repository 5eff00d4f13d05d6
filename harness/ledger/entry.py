"""The ledger's format: a list of entries, each a bug and the tests that it breaks."""

import datetime
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from harness.base import yamlfile
from harness.base.files import read_text, shown
from harness.base.yamlfile import Invalid
from harness.ledger.when import OneOrMore, When, check_filled, each
from harness.model import Environment, Failure, Outcome

_ALIASES = {"IOError": "OSError", "EnvironmentError": "OSError"}
# The cache in `re` is smaller than a large ledger.
_compiled = lru_cache(maxsize=None)(re.compile)


class Expected(StrEnum):
    """An outcome that an entry can list."""

    FAILED = "failed"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"


#: What an entry without `outcome` covers, and an xfail mark too.
ORDINARY = (Outcome.FAILED, Outcome.ERROR)


class Entry(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One bug, and the tests that it breaks."""

    test: Annotated[
        OneOrMore,
        Meta(description=r"A test's id, or its function, class, file or folder. * is any text."),
    ]
    reason: Annotated[str, Meta(description="Why these tests fail.")]
    when: Annotated[When | None, Meta(description="Where. Default: everywhere.")] = None
    outcome: Annotated[
        Expected | tuple[Expected, ...] | None,
        Meta(description="How they fail. Default: failed or error, never a crash or a hang."),
    ] = None
    raises: Annotated[
        OneOrMore | None,
        Meta(description="The exception or a base class of it; a crash's signal or CUDA error."),
    ] = None
    match: Annotated[str | None, Meta(description="A regex to find in the message.")] = None
    flaky: Annotated[bool, Meta(description="The tests may pass, too.")] = False
    issue: Annotated[str | None, Meta(description="Where the bug is tracked.")] = None
    expires: Annotated[
        datetime.date | None, Meta(description="After this day, `harness broken check` fails.")
    ] = None

    def __post_init__(self) -> None:
        for key in ("test", "reason", "outcome", "raises", "match"):
            check_filled(getattr(self, key), key)
        for name in each(self.raises):
            if not is_exception_name(name):
                fix = "write a name like ValueError, or a list in brackets; a message is a 'match'"
                raise Invalid(f"{name!r} is not an exception's name", fix, "raises")
        try:
            _compiled(self.match or "")
        except (re.error, OverflowError, RecursionError) as error:
            fix = r"put a \ before each of ( ) [ ] * + ? that is meant literally"
            raise Invalid(f"'match' is not a valid regex: {error}", fix, "match") from None

    @property
    def patterns(self) -> tuple[str, ...]:
        return each(self.test)

    @property
    def outcomes(self) -> tuple[str, ...]:
        return each(self.outcome) or ORDINARY

    @property
    def suites(self) -> tuple[str, ...]:
        """Empty for an entry that is for every suite."""
        return each(self.when.suite) if self.when else ()

    def applies(self, environment: Environment) -> bool:
        return self.when is None or self.when.holds(environment)

    def covers(self, failure: Failure) -> bool:
        """Whether this is the way in which its tests are said to fail."""
        if failure.outcome not in self.outcomes:
            return False
        if self.match and not _compiled(self.match).search(failure.message):
            return False
        if self.raises is None or self.raises == failure.raises:
            return True
        return any(_catches(name, failure) for name in each(self.raises))

    def has_expired(self, today: datetime.date) -> bool:
        return self.expires is not None and self.expires < today


def is_exception_name(name: str) -> bool:
    return all(part.isidentifier() or part == "<locals>" for part in name.split("."))


def _catches(name: str, failure: Failure) -> bool:
    if name == failure.raises or (name == "BaseException" and failure.classes):
        return True
    if failure.outcome not in ORDINARY and _folded(name) == _folded(failure.raises):
        return True
    *modules, bare = _ALIASES.get(name, name).split(".")
    for dotted in failure.classes:
        *actual, last = dotted.split(".")
        # People write the public path, `json.JSONDecodeError`, which skips `decoder`.
        remaining = iter(actual)
        if last == bare and all(module in remaining for module in modules):
            return True
    return False


def _folded(name: str) -> str:
    """CUDA has two spellings: cudaErrorIllegalAddress and CUDA_ERROR_ILLEGAL_ADDRESS."""
    return name.replace("_", "").lower()


@dataclass(frozen=True)
class Ledger:
    entries: tuple[Entry, ...] = ()
    #: The line that each entry starts on.
    lines: tuple[int, ...] = ()
    name: str = "the ledger"

    def where(self, index: int) -> str:
        return f"{self.name}:{self.lines[index]}"


def load_ledger(path: Path) -> Ledger:
    """An absent file is an empty ledger."""
    text = read_text(path, yamlfile.MAX_BYTES) if path.exists() else ""
    return parse_ledger(text, shown(path))


def parse_ledger(text: str, name: str = "the ledger") -> Ledger:
    document = yamlfile.parse(text, name, tuple[Entry, ...])
    return Ledger(document.value, tuple(map(document.line, range(len(document.value)))), name)


def today() -> datetime.date:
    """In UTC, so that all runners agree."""
    return datetime.datetime.now(datetime.UTC).date()
