"""Gives each test random numbers that are the same in any order and on any worker."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from .. import ids

if TYPE_CHECKING:
    import numpy as np


def of_run(config: pytest.Config) -> int:
    """Return the seed of the run, which `--harness-seed` sets."""
    return int(config.getoption("harness_seed"))


def generator(item: pytest.Item, purpose: str) -> np.random.Generator:
    """Return a generator that depends on the run's seed, the test's id and the purpose.

    Each purpose has a stream of its own, so that drawing from one moves no other.
    """
    import hashlib

    import numpy as np

    key = f"{of_run(item.config)} {purpose} {ids.without_group(item)}"
    digest = hashlib.sha256(key.encode(errors="backslashreplace")).digest()
    return np.random.default_rng(int.from_bytes(digest, "big"))
