"""The hidden last line of the watch's issue: which answer it shows, and what would close it.

A green run is not enough to close it. A nightly suite is green too when it has fallen back to a
stable release, or when a package that can't be imported makes its tests skip. A GPU suite
is green too once its sanitizer is turned off.
"""

import base64
import re
from collections.abc import Iterator, Mapping

import msgspec
from msgspec import Struct
from packaging.version import InvalidVersion, Version

from harness.base.text import gist, some
from harness.model import Outcome, Run, Sanitizer, test_ids
from harness.reports.markdown import code

_MARK = re.compile(r"<!-- harness-watch (\w+) ([\w=-]*) -->\s*\Z")


class Claim(Struct, frozen=True):
    """What one cause has turned red in one suite."""

    suite: str
    #: The first few of its tests.
    tests: tuple[str, ...] = ()
    #: For a nightly suite, the culprit and its first bad version.
    package: str = ""
    version: str = ""
    #: The sanitizer that the suite was red under.
    sanitize: Sanitizer = Sanitizer.NONE


class Mark(Struct, frozen=True):
    """What the issue remembers from one run to the next."""

    #: It changes only with the answer.
    key: str
    claims: tuple[Claim, ...] = ()


def write(mark: Mark) -> str:
    """Return the line for a mark."""
    claims = base64.urlsafe_b64encode(msgspec.json.encode(mark.claims)).decode()
    return f"<!-- harness-watch {mark.key} {claims} -->"


def read(body: str) -> Mark | None:
    """Return the mark that an issue's text ends with, if it does."""
    if not (found := _MARK.search(body)):
        return None
    try:
        claims = msgspec.json.decode(base64.urlsafe_b64decode(found[2]), type=tuple[Claim, ...])
    except ValueError:
        claims = ()
    return Mark(found[1], claims)


def replace(body: str, mark: Mark) -> str:
    """Return an issue's text with another mark."""
    return _MARK.sub(write(mark), body)


def doubts(mark: Mark, runs: Mapping[str, Run]) -> list[str]:
    """Return a sentence for each way in which some green runs leave a claim untested."""
    return [
        doubt
        for claim in mark.claims
        for name, run in runs.items()
        if run.environment.suite == claim.suite
        for doubt in _doubts(claim, code(gist(name)), run)
    ]


def _doubts(claim: Claim, name: str, run: Run) -> Iterator[str]:
    skipped = {one.id for one in run.tests if one.outcome is Outcome.SKIPPED}
    # A module or a folder that is skipped as a whole is one result, under its path.
    lost = [code(gist(test)) for test in claim.tests if test_ids.is_under(test, skipped)]
    if lost:
        yield f"{name} skipped {some(lost)}."
    if not run.environment.sanitize.includes(claim.sanitize):
        yield f"{name} ran without the sanitizer {code(claim.sanitize)}."
    now = run.environment.packages.get(claim.package)
    if now and _is_older(now, claim.version):
        package, bad = code(gist(claim.package)), code(gist(claim.version))
        yield f"{name} had {package} {code(gist(now))}, which is older than the broken {bad}."


def _is_older(version: str, other: str) -> bool:
    try:
        return Version(version) < Version(other)
    except InvalidVersion:
        return False
