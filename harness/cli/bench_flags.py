"""The flags `--threshold` and `--budget`, for each command that compares benchmarks."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from harness.base.errors import InputError
from harness.base.yamlfile import Invalid
from harness.config import Suite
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
