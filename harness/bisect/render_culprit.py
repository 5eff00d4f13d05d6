"""The words for a culprit, wherever one is shown. No other module words a culprit.

`headline` names it in a few words, and `_facts` lists what is known about it. The terminal,
`bisect.md`, the upstream report, `bump.md` and the bot's comment each lay those out in their own
way. All Markdown from here is safe to post as a comment.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import asdict
from packaging.version import Version

from harness.base.files import shown
from harness.base.redact import Redactor
from harness.base.text import count, duration, excerpt, gist, label, shorten, some, times
from harness.bisect.result import BriefCulprit, Culprit, Kind, Side
from harness.locks.holds import HOLDS_PATH
from harness.reports import markdown
from harness.reports.screen import Piece, Screen

#: A list of tests or releases names this many, and counts the rest.
_MAX_NAMED = 10
#: Only an address of this form becomes a link. It comes from a package, so it is not trusted.
_PLAIN_URL = re.compile(r"https://[\w./%+-]+")


@dataclass(frozen=True)
class _Fact:
    """One row in the description of a culprit."""

    name: str
    values: Sequence[str]
    limit: int = _MAX_NAMED
    is_link: bool = False
    remark: str = ""

    @property
    def text(self) -> str:
        """The values and the remark, as plain text."""
        values = some(self.values, self.limit)
        return f"{values} {self.remark}" if self.remark else values


def _facts(culprit: Culprit) -> Iterator[_Fact]:
    """Yield what is known about a culprit, in the order in which it is shown."""
    yield _Fact("Last good", [_release(culprit, culprit.last_good)])
    if culprit.untestable:
        yield _Fact("Untestable", [_release(culprit, one) for one in culprit.untestable])
    yield _Fact("First bad", [_release(culprit, culprit.first_bad)])
    if steps := culprit.slowdowns:
        step = max(steps, key=lambda one: one.ratio)
        timings = f"from {duration(step.seconds)} to {duration(step.seconds * step.ratio)}"
        yield _Fact("Step" if len(steps) == 1 else "Largest step", [f"{step.words}, {timings}"])
    if culprit.together_with:
        yield _Fact("Only with", culprit.together_with, limit=len(culprit.together_with))
    if culprit.inseparable:
        yield _Fact("Or else", culprit.inseparable, remark="(no trial could part them)")
    if along := [move for move in culprit.moved_with if move not in culprit.inseparable]:
        yield _Fact("Moves along", along)
    if rates := culprit.rates:
        after = f"{rates.bad_failures} of {count(rates.bad_runs, 'run')} after it"
        yield _Fact("Fails in", [f"{after}, and {rates.good_failures} of {rates.good_runs} before"])
    if culprit.files:
        yield _Fact("Files", culprit.files)
    if culprit.commit:
        yield _Fact("Commit", [f"{culprit.commit} {culprit.commit_subject}"])
    if culprit.untestable_commits and culprit.untestable_commits != culprit.untestable:
        yield _Fact("Or one of", [commit[:12] for commit in culprit.untestable_commits])
    if culprit.compare:
        remark = "(the tags' names are a guess)" if culprit.compare_is_guess else ""
        yield _Fact("Compare", [culprit.compare], is_link=True, remark=remark)


def _to_reproduce(culprit: Culprit) -> tuple[str, list[str]]:
    """Return the commands that show a culprit, after the words that introduce them."""
    if culprit.slowdowns:
        return "To measure it again:", [culprit.bad.command]
    return "To see it pass, and fail:", [culprit.good.command, culprit.bad.command]


def _tests_with_steps(culprit: Culprit) -> Sequence[str]:
    """Return a culprit's tests. If it slows several, each has the size of its step."""
    if len(culprit.slowdowns) < 2:
        return culprit.tests
    return [f"{one.test} ({times(one.ratio)})" for one in culprit.slowdowns]


def _to_paste(culprit: Culprit) -> Iterator[tuple[str, str]]:
    """Yield each piece of YAML that the user may paste, after the words that introduce it."""
    if culprit.is_fix:
        return
    if culprit.hold:
        yield f"To hold it back, add to {HOLDS_PATH} and run `harness lock`:", culprit.hold
    elif culprit.is_floor:
        yield "To raise its floor, declare this and run `harness lock`:", culprit.constraint
    elif culprit.constraint and culprit.bad.url:
        # A second requirement would conflict with one that names a URL.
        yield "To hold it back, replace its requirement with:", f'"{culprit.constraint}"'
    elif culprit.constraint:
        verb = "keep it" if culprit.kind is Kind.REMOVED else "hold it back"
        yield f"To {verb}, add to the suite's requires:", f'- "{culprit.constraint}"'
    if culprit.ledger_entry:
        what = "slowdown" if culprit.slowdowns else "failure"
        yield f"To accept the {what}, add to the ledger:", culprit.ledger_entry


def _release(culprit: Culprit, release: str | None) -> str:
    """Spell one of a culprit's releases or commits."""
    if not release:
        return "absent"
    if culprit.kind in (Kind.COMMIT, Kind.PROJECT):
        return release[:12]
    return f"{release} (yanked)" if release in culprit.yanked else release


def _named_tests(tests: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the tests that a list names, and a last line that counts the others, if any."""
    more = [f"and {len(tests) - _MAX_NAMED:,} more"] if len(tests) > _MAX_NAMED else []
    return [shorten(test, 300) for test in tests[:_MAX_NAMED]], more


# In a sentence


def headline(culprit: Culprit) -> str:
    """Name a culprit in a few words, like "numpy 2.0.0" or "removing six 1.16.0"."""
    rivals = (re.sub(r" \S+ -> ", " ", move) for move in culprit.inseparable)
    return " or ".join([_own_headline(culprit), *rivals])


def _own_headline(culprit: Culprit) -> str:
    package, first_bad = culprit.package, culprit.first_bad
    if culprit.kind is Kind.PROJECT:
        files = f" to {some(culprit.files)}" if culprit.files else ""
        name = (
            f"commit {culprit.commit[:12]}" if culprit.commit else f"the uncommitted changes{files}"
        )
        doubt = f"one of {len(culprit.untestable) + 1} changes up to " if culprit.untestable else ""
        return doubt + name
    if culprit.kind in (Kind.ADDED, Kind.REMOVED):
        verb = "adding" if culprit.kind is Kind.ADDED else "removing"
        return f"{verb} {package} {_release(culprit, first_bad or culprit.last_good)}"
    if culprit.kind is Kind.COMMIT:
        return f"{package} commit {_release(culprit, culprit.commit or first_bad)}"
    if culprit.is_floor:
        return f"{package} below {culprit.last_good}"
    first = f"{culprit.untestable[0]} to " if culprit.untestable else ""
    return f"{package} {first}{_release(culprit, first_bad)}"


def as_clauses(culprits: Sequence[Culprit]) -> list[str]:
    """Return a clause like "numpy 2.0.0 broke 3 tests" for each cause, for a summary."""
    causes: dict[tuple[frozenset[str], tuple[str, ...], str], list[str]] = {}
    for culprit in culprits:
        # Two steps of one package are two causes, although they slow the same benchmarks.
        own = "" if culprit.together_with or not culprit.slowdowns else culprit.first_bad or ""
        packages = frozenset({culprit.package, own, *culprit.together_with})
        verb = "slowed" if culprit.slowdowns else "mended" if culprit.is_fix else "broke"
        causes.setdefault((packages, culprit.tests, verb), []).append(headline(culprit))
    noun = "benchmark" if any(culprit.slowdowns for culprit in culprits) else "test"
    return [
        f"{' together with '.join(headlines)} {verb} {count(len(tests), noun)}"
        for (_, tests, verb), headlines in causes.items()
    ]


def floors_to_declare(culprits: Sequence[Culprit]) -> list[str]:
    """Return the requirement that raises each floor far enough for all tests."""
    floors = [culprit for culprit in culprits if culprit.is_floor]
    floors.sort(key=lambda culprit: Version(culprit.last_good or "0"))
    return sorted({culprit.package: culprit.constraint for culprit in floors}.values())


def as_ledger_reason(culprit: Culprit) -> str:
    """Return the reason for a ledger entry that accepts what a culprit breaks."""
    return f"{'Slowed' if culprit.slowdowns else 'Broken'} by {headline(culprit)}."


def as_hold_reason(culprit: Culprit, *, name_partner: bool = False) -> str:
    """Return the reason for a hold that keeps a culprit out."""
    subject = headline(culprit)
    if name_partner and culprit.together_with:
        subject += f", together with {culprit.together_with[0]},"
    # A ratio or an address differs in each run, and a hold that changes would look like a new one.
    if culprit.slowdowns:
        return f"{subject} makes benchmarks slower."
    return f"{subject} turns tests red: {re.sub(r'0x[0-9a-f]{8,}', '0x...', culprit.error)}"


# In a terminal


def show(screen: Screen, culprit: Culprit, folder: Path) -> None:
    """Print a culprit, and what to do about it. `folder` holds the bisection's files."""
    screen.section(f"Culprit: {headline(culprit)}", "red")
    show_details(screen, culprit, folder)


def show_details(screen: Screen, culprit: Culprit, folder: Path) -> None:
    """Do as `show`, for a caller that has printed a title of its own."""
    redact = Redactor()
    for fact in _facts(culprit):
        show_row(screen, fact.name, redact(label(fact.text)))
    show_tests(screen, _tests_with_steps(culprit))
    if not culprit.slowdowns:
        show_row(screen, "Error", culprit.error)
    for note in culprit.notes:
        show_row(screen, "Note", (redact(note), "yellow"))
    screen.line()
    if culprit.deprecation:
        screen.line("  ", (redact(culprit.deprecation), "bold"))
    lead, commands = _to_reproduce(culprit)
    screen.line(f"  {lead}")
    for command in commands:
        screen.line("    ", (redact(command), "cyan"))
    for lead, text in _to_paste(culprit):
        screen.line(f"  {lead}")
        screen.block(redact(text).rstrip(), "    ")
    if culprit.kind is not Kind.PROJECT and not (culprit.is_floor or culprit.is_fix):
        screen.line(f"  To report it upstream: {shown(folder / culprit.upstream_file)}")


def show_tests(screen: Screen, tests: Sequence[str]) -> None:
    """Print the row "Tests", with one test on each line."""
    named, more = _named_tests(tests)
    for number, test in enumerate([*named, *more]):
        show_row(screen, "" if number else "Tests", label(test))


def show_row(screen: Screen, name: str, value: Piece) -> None:
    """Print a name and its value in the two columns that a culprit's facts use."""
    screen.line(f"  {name:<14}", value)


# In Markdown


def as_section(culprit: Culprit) -> Iterator[str]:
    """Yield the paragraphs for `bisect.md`: the evidence, and what to do."""
    yield f"### {markdown.text(headline(culprit))}"
    yield from as_details(culprit)


def as_details(culprit: Culprit) -> Iterator[str]:
    """Do as `as_section`, for a caller that has a title of its own."""
    yield from _evidence(culprit)
    if culprit.deprecation:
        yield markdown.text(culprit.deprecation)
    lead, commands = _to_reproduce(culprit)
    yield lead
    yield markdown.block("\n".join(commands), "sh")
    for lead, text in _to_paste(culprit):
        yield lead
        yield markdown.block(excerpt(text, 100, 20), "yaml")


def as_bump_section(culprit: Culprit) -> Iterator[str]:
    """Yield the paragraphs for `bump.md`. They have no advice, since a bump acts for itself."""
    yield f"### Culprit: {markdown.text(headline(culprit))}"
    yield from _evidence(culprit)


def as_upstream_report(culprit: Culprit, python: str, machine: str, major: int | None) -> str:
    """Return a bug report for the tracker of the culprit's package. `major` is that of CUDA."""
    good = markdown.code(_release(culprit, culprit.last_good))
    bad = markdown.code(_release(culprit, culprit.first_bad))
    cuda = f", CUDA {major}" if major else ""
    package = markdown.code(culprit.package)
    what = f"The tests below pass with {package} {good} and fail with {bad}"
    if culprit.slowdowns:
        what = f"The benchmarks below are slower with {package} {bad} than with {good}"
    paragraphs = [
        f"# Regression: {markdown.text(headline(culprit))}",
        f"{what}, on Python {python} ({markdown.text(machine)}{cuda}). "
        "This was found by bisection, and both sides were run again to confirm it.",
        *_evidence(culprit),
        _folded(
            f"The pins that {'are slow' if culprit.slowdowns else 'fail'}",
            "\n".join(culprit.bad.pins),
        ),
    ]
    return "\n\n".join(paragraphs) + "\n"


def as_line(brief: BriefCulprit) -> str:
    """Return the main facts in one line, for the bot's comment.

    The culprit comes from a job's artifact, so each value is cut short and quoted on its own.
    """

    def quoted(values: Sequence[str]) -> str:
        return some([markdown.code(gist(value or "absent")) for value in values])

    no_side = Side((), "")
    culprit = Culprit(**asdict(brief), kind=Kind.RELEASE, good=no_side, bad=no_side)
    facts = {fact.name: f"{fact.name.lower()} {quoted(fact.values)}" for fact in _facts(culprit)}
    clauses = [f"{quoted([culprit.package])}: {facts['Last good']}, {facts['First bad']}"]
    clauses += [facts[name] for name in ("Commit", "Untestable") if name in facts]
    if culprit.tests:
        clauses.append(f"breaks {quoted(culprit.tests)}")
    return "; ".join(clauses)


def tests_as_list(tests: Sequence[str]) -> str:
    """Return some tests as a Markdown list."""
    named, more = _named_tests(tests)
    return "\n".join(f"- {item}" for item in [*map(markdown.code, named), *more])


def _evidence(culprit: Culprit) -> Iterator[str]:
    """Yield the paragraphs with a culprit's facts, tests, traceback and notes."""
    yield "\n".join(f"- {fact.name}: {_as_markdown(fact)}" for fact in _facts(culprit))
    if culprit.slowdowns:
        yield f"It slows {count(len(culprit.tests), 'benchmark')}:"
    else:
        verb = "mends" if culprit.is_fix else "breaks"
        yield f"It {verb} {count(len(culprit.tests), 'test')}, with {markdown.code(culprit.error)}:"
    yield tests_as_list(_tests_with_steps(culprit))
    if culprit.details:
        yield _folded("Traceback", excerpt(culprit.details, 5, 25))
    yield from map(markdown.text, culprit.notes)


def _as_markdown(fact: _Fact) -> str:
    if fact.is_link and _PLAIN_URL.fullmatch(fact.values[0]):
        return f"<{fact.values[0]}> {markdown.text(fact.remark)}".rstrip()
    return markdown.code(fact.text)


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{markdown.block(text)}\n\n</details>"
