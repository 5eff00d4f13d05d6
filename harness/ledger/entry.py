"""The ledger's format: a list of entries, each of which is a bug and the tests that it breaks.

The docstrings and descriptions of `Entry`, `Expected` and `When` go into
`schemas/ledger.schema.json`, where editors show them.
"""

import datetime
import math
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
from harness.ledger.findings import ERRORS, could_find, is_finding
from harness.ledger.when import OneOrMore, When, as_tuple, check_filled
from harness.model import Environment, Failure, Outcome, Sanitizer

_EXCEPTION_ALIASES = {"IOError": "OSError", "EnvironmentError": "OSError"}
# The cache in `re` is smaller than a large ledger.
_compiled = lru_cache(maxsize=None)(re.compile)


class Expected(StrEnum):
    """An outcome that an entry can list."""

    FAILED = "failed"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"
    SLOWER = "slower"


#: The outcomes that an entry without `outcome` covers. An xfail mark covers the same ones.
ORDINARY_OUTCOMES = (Outcome.FAILED, Outcome.ERROR)


class Entry(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One bug, and the tests that it breaks."""

    test: Annotated[
        OneOrMore,
        Meta(description=r"A test's id, or its function, class, file or folder. * is any text."),
    ]
    reason: Annotated[str, Meta(description="Why these tests fail, are skipped or are slower.")]
    when: Annotated[When | None, Meta(description="Where. Default: everywhere.")] = None
    outcome: Annotated[
        Expected | tuple[Expected, ...] | None,
        Meta(
            description="How they end. Default: failed or error, and with when.sanitize any "
            "finding; never another crash, a hang, a skip or a slowdown."
        ),
    ] = None
    raises: Annotated[
        OneOrMore | None,
        Meta(description="The exception or a base class of it; a crash's signal or CUDA error."),
    ] = None
    match: Annotated[
        str | None, Meta(description="A regex to find in the message, or in a skip's reason.")
    ] = None
    ratio: Annotated[
        float | None, Meta(description="With outcome slower: at most this many times as slow.")
    ] = None
    commit: Annotated[
        str | None, Meta(description="With outcome slower: the commit that made it so.")
    ] = None
    flaky: Annotated[bool, Meta(description="The tests may pass, too.")] = False
    issue: Annotated[str | None, Meta(description="Where the bug is tracked.")] = None
    expires: Annotated[
        datetime.date | None, Meta(description="After this day, `harness broken check` fails.")
    ] = None

    def __post_init__(self) -> None:
        for key in ("test", "reason", "outcome", "raises", "match"):
            check_filled(getattr(self, key), key)
        self._check_slowdown()
        if self.raises and self.is_for_skips:
            fix = "remove 'raises'; to name the skip's reason, use 'match'"
            raise Invalid("a skipped test raises nothing", fix, "raises")
        for name in as_tuple(self.raises):
            if not is_exception_name(name):
                fix = "write a name like ValueError, or a list in brackets; a message is a 'match'"
                raise Invalid(f"{name!r} is not an exception's name", fix, "raises")
        try:
            _compiled(self.match or "")
        except (re.error, OverflowError, RecursionError) as error:
            fix = r"put a \ before each of ( ) [ ] * + ? that is meant literally"
            raise Invalid(f"'match' is not a valid regex: {error}", fix, "match") from None

    def _check_slowdown(self) -> None:
        if not self.is_for_slowdowns:
            for key in (key for key in ("ratio", "commit") if getattr(self, key) is not None):
                raise Invalid(f"'{key}' is only for a slowdown", "add 'outcome: slower'", key)
            return
        if set(self.outcomes) != {Expected.SLOWER}:
            fix = "give the slowdown an entry of its own"
            raise Invalid("'slower' can't be listed with other outcomes", fix, "outcome")
        for key in (key for key in ("raises", "match", "flaky") if getattr(self, key)):
            raise Invalid(f"a slowdown has no '{key}'", "remove it", key)
        if self.commit is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", self.commit):
            raise Invalid(
                f"{self.commit!r} is no commit", "give its id, like 3ddb84e554c4", "commit"
            )
        if self.ratio is not None and not 1 < self.ratio < math.inf:
            fix = "write 1.5 for a benchmark that may take half as long again"
            raise Invalid(f"'ratio' is {self.ratio:g}, which is no slowdown", fix, "ratio")

    @property
    def patterns(self) -> tuple[str, ...]:
        """Return the patterns under `test`."""
        return as_tuple(self.test)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """Return the outcomes that the entry covers, which are the ordinary ones by default."""
        return as_tuple(self.outcome) or ORDINARY_OUTCOMES

    @property
    def is_for_skips(self) -> bool:
        """Say whether the entry covers skips and no failure."""
        return all(outcome == Outcome.SKIPPED for outcome in self.outcomes)

    @property
    def is_for_slowdowns(self) -> bool:
        """Say whether the entry accepts that benchmarks are slower. It then covers no result."""
        return Expected.SLOWER in self.outcomes

    @property
    def suites(self) -> tuple[str, ...]:
        """Return the suites that the entry names, and none if it is for every suite."""
        return as_tuple(self.when.suite) if self.when else ()

    @property
    def sanitizers(self) -> tuple[Sanitizer, ...]:
        """Return the modes that the entry names, and none if it is for every mode."""
        return as_tuple(self.when.sanitize) if self.when else ()

    @property
    def lists_findings(self) -> bool:
        """Say whether the entry covers a sanitizer's findings, whether they crash or only fail."""
        if self.outcome is not None or not any(mode.tools for mode in self.sanitizers):
            return False
        names = as_tuple(self.raises)
        return not names or any(one in ERRORS or _folded(one).startswith("cuda") for one in names)

    def is_for_tool_of(self, failure: Failure) -> bool:
        """Say whether a failure is anything but a finding that the entry's tools can't make."""
        if not (failure.finding and is_finding(failure) and self.sanitizers):
            return True
        return any(could_find(mode, failure.finding.tool) for mode in self.sanitizers)

    def applies(self, environment: Environment) -> bool:
        """Say whether the entry's `when` holds in an environment."""
        return self.when is None or self.when.holds(environment)

    def covers(self, failure: Failure) -> bool:
        """Say whether a failure has the outcome, exception and message that the entry lists.

        A skip comes as a failure whose message is the reason, and `raises` says nothing about it.
        """
        if failure.outcome not in self.outcomes and not (
            is_finding(failure) and self.lists_findings
        ):
            return False
        is_named = self.sanitizers or self.raises or self.match
        if is_finding(failure) and failure.outcome in ORDINARY_OUTCOMES and not is_named:
            return False  # An entry that only says "this test fails" is about another bug.
        if self.match and not _compiled(self.match).search(failure.message):
            return False
        if (
            self.raises is None
            or self.raises == failure.raises
            or failure.outcome is Outcome.SKIPPED
        ):
            return True
        return any(_catches(name, failure) for name in as_tuple(self.raises))

    def has_expired(self, today: datetime.date) -> bool:
        """Say whether the entry's last day has passed."""
        return self.expires is not None and self.expires < today


def is_exception_name(name: str) -> bool:
    """Say whether a text can be the name of a class, with or without its module."""
    return all(part.isidentifier() or part == "<locals>" for part in name.split("."))


def _catches(name: str, failure: Failure) -> bool:
    """Say whether a name under `raises` matches a failure.

    It matches an exception as `except` would, and the signal or CUDA error of a crash by its name.
    """
    if name == failure.raises or (name == "BaseException" and failure.classes):
        return True
    if failure.outcome not in ORDINARY_OUTCOMES and _folded(name) == _folded(failure.raises):
        return True
    *modules, bare = _EXCEPTION_ALIASES.get(name, name).split(".")
    for dotted in failure.classes:
        *actual, last = dotted.split(".")
        # People write the public path, `json.JSONDecodeError`, which skips `decoder`.
        remaining = iter(actual)
        if last == bare and all(module in remaining for module in modules):
            return True
    return False


def _folded(name: str) -> str:
    """Drop case and underscores from a name.

    CUDA has two spellings of each error: cudaErrorIllegalAddress and CUDA_ERROR_ILLEGAL_ADDRESS.
    """
    return name.replace("_", "").lower()


@dataclass(frozen=True)
class Ledger:
    """The entries of a ledger's file. Other code refers to an entry by its index here."""

    entries: tuple[Entry, ...] = ()
    #: The line that each entry starts on.
    lines: tuple[int, ...] = ()
    #: What messages call the file.
    name: str = "the ledger"

    def where(self, index: int) -> str:
        """Return the `file:line` of an entry, for a message."""
        return f"{self.name}:{self.lines[index]}"


def load_ledger(path: Path) -> Ledger:
    """Read a ledger's file. An absent file is an empty ledger."""
    text = read_text(path, yamlfile.MAX_BYTES) if path.exists() else ""
    return parse_ledger(text, shown(path))


def parse_ledger(text: str, name: str = "the ledger") -> Ledger:
    """Read the text of a ledger. A mistake raises an InputError that gives `name` and the line."""
    document = yamlfile.parse(text, name, tuple[Entry, ...])
    return Ledger(document.value, tuple(map(document.line, range(len(document.value)))), name)


def today() -> datetime.date:
    """Return the date in UTC, so that all runners agree on what has expired."""
    return datetime.datetime.now(datetime.UTC).date()
