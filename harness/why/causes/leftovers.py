"""A file that no commit has as the cause: one that tests left behind, or one that git ignores.

Such a file makes a test fail alone too. So these experiments use a copy of the working tree, from
which the file is removed before each trial.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from msgspec import structs

from harness.base.changes import read_checkout
from harness.base.text import some
from harness.bisect.search.subset import smallest_subset
from harness.trials.ignored import ignored_data
from harness.why.case import Case, alone
from harness.why.causes import order
from harness.why.result import Kind

#: The runs with and without the files that it takes to blame them.
_ROUNDS = 6


def find_leftovers(case: Case, tests: Sequence[str]) -> None:
    """Settle those of some failing tests that pass without the files that tests have written."""
    if not (tests and case.copy and case.copy.code and (files := _written_since_start(case))):
        return
    code = replace(case.copy.code, copied=case.copy.code.copied - files, without=files)
    clean, selection = replace(case.copy, code=code), alone(*tests)
    for attempt in range(_ROUNDS):
        with case.on(clean):
            tests = [test for test in tests if case.passes(test, selection, attempt)]
        tests = [test for test in tests if case.fails(test, selection, attempt)]
    with case.on(clean):
        order.find_polluters(case, tests)
    if left := case.open_among(tests):
        headline = "The machine: it passes in a copy without the files that tests have left behind."
        answer = case.answer(Kind.MACHINE, left, headline, f"Those are {some(sorted(files), 8)}.")
        fix = "Remove those files, and have the tests write to `tmp_path`."
        case.settle(structs.replace(answer, advice=(fix,)))


def find_ignored(case: Case, tests: Sequence[str]) -> None:
    """Settle those of some failing tests that pass without the ignored files that checkouts get."""
    if not (tests and (copy := case.copy) and (code := copy.code)):
        return
    files = ignored_data(read_checkout(case.workspace.project.root).top, is_built=False)
    selection = alone(*tests)

    def passes_without(test: str, attempt: int, names: Sequence[str]) -> bool:
        with case.on(replace(copy, code=replace(code, without=frozenset(names)))):
            return case.passes(test, selection, attempt)

    for test in tests:
        if not (files and passes_without(test, 0, files)):
            continue
        guilty = smallest_subset(files, partial(passes_without, test, 0))
        if all(
            passes_without(test, attempt, guilty) and case.fails(test, selection, attempt)
            for attempt in range(1, _ROUNDS)
        ):
            headline = f"The machine: it passes without {some(guilty)}, which git ignores."
            proof = "Further runs, with and without, gave the same results."
            answer = case.answer(Kind.MACHINE, [test], headline, proof)
            case.settle(structs.replace(answer, advice=(f"Mend or remove {some(guilty)}.",)))


def _written_since_start(case: Case) -> frozenset[str]:
    """Return the uncommitted and the ignored data files that are younger than the red run."""
    if case.bad.code or case.red_run.other_code or not case.red_run.is_trusted:
        return frozenset()
    checkout = read_checkout(case.workspace.project.root)
    names = {file.name for file in checkout.changed if not file.name.endswith(".py")}
    names = names.union(ignored_data(checkout.top, is_built=True)) - checkout.logs
    start, written = datetime.fromisoformat(case.run.started).timestamp(), set()
    for name in names:
        with contextlib.suppress(OSError):
            if (checkout.top / name).stat().st_mtime >= start:
                written.add(name)
    return frozenset(written)
