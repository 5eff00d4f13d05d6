"""The wording on a run's sanitizer: what it covered, and what it found in a test.

Like that in `summary.py`, the text is not escaped for any format.
"""

from collections import Counter
from collections.abc import Iterator

from harness.base.text import count, gist, some
from harness.ledger.causes import main_failure
from harness.model import Result, Run, Sanitizer

#: A run gets a warning if at least this share of its allocations went unguarded.
LARGE_SHARE = 0.1

_NAMED_REASONS = 6


def coverage(run: Run) -> str:
    """Return a line like `guard: 120 allocations guarded; 2 were not (2 IPC)`, or "" for none."""
    mode = run.environment.sanitize
    guarded, unguarded = _allocations(run)
    if not (Sanitizer.GUARD in mode.tools or guarded or unguarded):
        return mode.value if mode.tools else ""
    line = f"{mode}: {count(guarded, 'allocation')} guarded"
    if unguarded:
        line += f"; {count(unguarded.total(), 'was', 'were')} not ({_reasons(unguarded)})"
    return line


def warnings(run: Run) -> Iterator[str]:
    """Yield a warning if so much went unguarded that a green run says little."""
    guarded, unguarded = _allocations(run)
    if unguarded and (share := unguarded.total() / (guarded + unguarded.total())) >= LARGE_SHARE:
        tests = [gist(result.id, 200) for result in run.tests if result.unguarded]
        yield (
            f"{share:.0%} of the allocations of {run.environment.suite} were not guarded "
            f"({_reasons(unguarded)}), so a memory bug in those goes unseen; "
            f"they belong to {some(tests)}"
        )


def remarks(result: Result) -> list[str]:
    """Return the facts of a result's findings, and whether it passes without the sanitizer.

    The finding of its main failure has its headline in the title of the cause, and not here.
    """
    lines = []
    main = main_failure(result).finding
    for finding in dict.fromkeys(filter(None, [main, *(one.finding for one in result.failures)])):
        if finding != main:
            lines.append(f"{finding.tool} also found: {gist(finding.headline, 300)}")
        lines += (fact[:500] for fact in finding.facts)
    if result.only_sanitized:
        lines.append("passes without the sanitizer")
    return lines


def _allocations(run: Run) -> tuple[int, Counter[str]]:
    """Return the number of a run's guarded allocations, and of the others by their reason."""
    if not run.environment.sanitize.tools:
        return 0, Counter()
    unguarded: Counter[str] = Counter()
    for result in run.tests:
        if result.unguarded:
            unguarded.update(result.unguarded)
    return max(sum(result.guarded for result in run.tests), 0), +unguarded


def _reasons(unguarded: Counter[str]) -> str:
    named = [f"{number:,} {gist(reason, 60)}" for reason, number in unguarded.most_common()]
    return ", ".join(named) if len(named) <= _NAMED_REASONS else some(named, _NAMED_REASONS)
