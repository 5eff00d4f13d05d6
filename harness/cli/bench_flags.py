"""What the commands that compare benchmarks share: `--threshold`, `--budget` and a label."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import click

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.base.yamlfile import Invalid
from harness.bisect.ends import End
from harness.config import Project, Suite
from harness.config.suite import BenchSettings

F = TypeVar("F", bound=Callable[..., Any])


def bench_options(function: F) -> F:
    """Add both flags to a command."""
    budget = click.option(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="For further turns of undecided benchmarks. Default: the suite's, or 120.",
    )
    threshold = click.option(
        "--threshold",
        type=lambda text: float(text.removesuffix("%")),
        metavar="PERCENT",
        help="A smaller change counts as the same. Default: the suite's, or 10.",
    )
    return threshold(budget(function))


def named_by_code(project: Project, old: End, new: End, is_given: bool) -> End:
    """Return the new side under a name for its code, if it is the default and `old` has code."""
    if is_given or not old.commit:
        return new
    return replace(
        new, label="the working tree" if read_checkout(project.root).is_dirty else "HEAD"
    )


def bench_settings(suite: Suite, threshold: float | None, budget: float | None) -> BenchSettings:
    """Return a suite's settings, with the flags that were given in place of its own."""
    own = suite.bench or BenchSettings()
    try:
        return BenchSettings(
            own.threshold if threshold is None else threshold,
            own.budget if budget is None else budget,
        )
    except Invalid as error:
        raise InputError(f"the flag {error.message}", error.fix) from None
