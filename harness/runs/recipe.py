"""What to take from a report in order to repeat its run.

A report may come from anyone. What could run code that the checkout does not name is left out,
and each such thing is said.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.base.errors import InputError
from harness.base.text import gist, shell
from harness.config import Project
from harness.locks import Lock, Pin, stored_lock
from harness.locks.pins import split_git_url
from harness.model import Result, Run, test_ids
from harness.runner.environment import AFFECT_RESULTS
from harness.runs import pins
from harness.runs.commands import names_tests, options_of

_SAFE_FLAG = re.compile(
    r"--(runxfail|showlocals|doctest-modules|strict-markers|strict-config)|--(tb|dist)=\w+"
    r"|--import-mode=\w+|-l"
)
# A warning's category is imported if it has a dot in it.
_SAFE_VALUE = {
    "-m": re.compile(r"\w[\w\s()]*|\([\w\s()]*"),
    "-W": re.compile(r"\w+(:[^:]*(:\w*)?)?"),
    "--tb": re.compile(r"\w+"),
    "--dist": re.compile(r"\w+"),
}
# These choose tests or change what is printed, and the report names the tests itself.
_NEEDLESS = re.compile(r"-[qvxs]+|-k.+|-r\w+|--(maxfail|durations|color|deselect)=.*|--exitfirst")
_NEEDLESS_WITH_VALUE = {"-k", "--maxfail", "--deselect", "--durations"}

# These belong to a machine, or can load code.
_NEVER_SET = re.compile(r"LD_.*|CUDA_(HOME|PATH|VISIBLE_DEVICES|DEVICE_ORDER)|PYTEST_.*|XLA_FLAGS")
_PLAIN_VALUE = {"PYTHONWARNINGS": r"[\w:,]+", "TZ": r"[\w+-]+(/[\w+-]+)*"}


@dataclass(frozen=True)
class Recipe:
    run: Run
    #: The results that were not green.
    failures: tuple[Result, ...]
    #: The tests to run; empty for the whole suite.
    only: tuple[str, ...]
    #: The user's own arguments choose the tests.
    narrowed: bool
    #: The run's own count, if its failures need the other tests around them.
    workers: int | None
    pytest_args: tuple[str, ...]
    #: An empty value unsets the variable.
    variables: dict[str, str]
    left_out: tuple[str, ...]


def read_recipe(run: Run, everything: bool = False, given_args: Sequence[str] = ()) -> Recipe:
    """`given_args` are the user's own, which are passed on as they are."""
    failures = tuple(result for result in run.tests if not result.verdict.is_green)
    in_company = any(result.depends_on_order for result in failures)
    chosen = failures
    narrowed = any(word.startswith("-k") or names_tests(word, run) for word in given_args)
    if narrowed:
        chosen = ()
    elif everything or in_company or not failures:
        chosen = run.tests if run.filtered or run.shard else ()
    safe, refused = _split_args(list(options_of(run)))
    left_out = list(pins.left_out(run.environment))
    if refused := [word for word in refused if word not in given_args]:
        left_out.append(
            f"pytest arguments not passed on; if you trust them, add: -- {shell(refused)}"
        )
    return Recipe(
        run,
        failures,
        tuple(_checked(result.id) for result in chosen),
        narrowed,
        min(max(run.workers, 0), 64) if in_company else None,
        (*safe, *given_args),
        dict(_variables(run)),
        tuple(left_out),
    )


def _checked(test: str) -> str:
    path = test_ids.path_of(test)
    if path.startswith(("-", "@", "/")) or ".." in path.split("/") or "\0" in path:
        message = f"the report names the test {gist(test)!r}, which is not in the project"
        raise InputError(message, "use the report as the harness wrote it")
    return test


def _split_args(words: list[str]) -> tuple[list[str], list[str]]:
    safe: list[str] = []
    refused = []
    while words:
        word = words.pop(0)
        if word[:2] in _SAFE_VALUE and _SAFE_VALUE[word[:2]].fullmatch(word[2:]):
            safe.append(word)
        elif word in _SAFE_VALUE and words and _SAFE_VALUE[word].fullmatch(words[0]):
            safe += [word, words.pop(0)]
        elif word in _NEEDLESS_WITH_VALUE:
            del words[:1]
        elif _SAFE_FLAG.fullmatch(word):
            safe.append(word)
        elif not _NEEDLESS.fullmatch(word):
            refused.append(word)
    return safe, refused


def _variables(run: Run) -> Iterator[tuple[str, str]]:
    for name in AFFECT_RESULTS:
        value = run.environment.variables.get(name, "")
        if not _NEVER_SET.fullmatch(name) and value != os.environ.get(name, ""):
            plain = _PLAIN_VALUE.get(name, r"[\w.,:%+ -]+")
            if not value or (len(value) < 200 and re.fullmatch(plain, value)):
                yield name, value


def check_sources(lock: Lock, project: Project) -> None:
    """A pin may come from the project's indexes, or from an address that its own locks have."""
    if not (from_urls := [pin for pin in lock.pins.values() if pin.url]):
        return
    own = filter(None, (stored_lock(project, lock_id) for lock_id in project.lock_ids()))
    known = {_source(pin) for other in own for pin in other.pins.values() if pin.url}
    if strange := [pin.requirement for pin in from_urls if _source(pin) not in known]:
        raise InputError(
            "the report's lock installs from addresses that this project's locks do not have:"
            + "".join(f"\n    {gist(line, 500)}" for line in strange),
            "installing runs their code; if you trust them, add --trust-urls",
        )


def _source(pin: Pin) -> tuple[str, str]:
    return split_git_url(pin.url or "")[::2] if pin.commit else (pin.url or "", "")
