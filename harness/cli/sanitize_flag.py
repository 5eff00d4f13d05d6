"""The flag `--sanitize`, which several commands take."""

from collections.abc import Callable
from typing import TypeVar

import click

from harness.model import Sanitizer

Command = TypeVar("Command", bound=Callable[..., object])


def sanitize_option(about: str) -> Callable[[Command], Command]:
    """Return the decorator that adds the flag. Its value is a `Sanitizer`, or None if not given."""
    return click.option(
        "--sanitize", type=click.Choice(Sanitizer, case_sensitive=False), help=about
    )
