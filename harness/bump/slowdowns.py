"""Timing an upgrade, for a suite that asks a bump to hold back what slows it."""

import contextlib
from dataclasses import replace

from harness.bench.compare import bench
from harness.bisect.bisection import bisect
from harness.bisect.ends import End
from harness.bisect.request import BisectRequest
from harness.bisect.result import Bisection
from harness.bisect.slower.pair import NoBenchmarks
from harness.bisect.slower.render import tally
from harness.config import Project
from harness.config.suite import BenchSettings
from harness.envs.env import Say
from harness.locks import Lock
from harness.locks.holds import Hold
from harness.model import LockId
from harness.runner import RunRequest


def is_asked(project: Project, lock_id: LockId) -> bool:
    """Say whether a lock's suite has `bench: {hold: true}`."""
    settings = project.suite(lock_id.suite).bench
    return bool(settings and settings.hold)


def search(project: Project, lock_id: LockId, good: End, lock: Lock, say: Say) -> Bisection:
    """Compare an upgrade with the pins from before it, and find the culprits of any slowdown."""
    found = bisect(_request(project, lock_id, good, End("the upgrade", lock)), say)
    say(found.summary)
    return found


def is_as_fast(
    project: Project, lock_id: LockId, hold: Hold, held: Lock, free: Lock, say: Say
) -> bool:
    """Say whether a hold's benchmarks are within the threshold on pins that go past the hold.

    The estimate decides, or noise would keep a hold for ever. One that can't be timed keeps it. If
    all of them are gone, as after a rename, the suite's other benchmarks speak for them.
    """
    request = _request(project, lock_id, End("the held pins", held), End("newer pins", free))
    for tests in (hold.tests, ()):
        with contextlib.suppress(NoBenchmarks):
            found = bench(replace(request, tests=tests), say)
            limit = 1 + found.threshold / 100
            is_fast = all(one.listed or (one.ratio and one.ratio <= limit) for one in found.tests)
            say(f"{lock_id.path}: the held benchmarks, on newer pins: {tally(found.tests)}")
            return is_fast
    return True


def _request(project: Project, lock_id: LockId, good: End, bad: End) -> BisectRequest:
    return BisectRequest(
        run=RunRequest.for_lock(project, lock_id),
        good=good,
        bad=bad,
        folder=project.state_dir() / "bisect" / "bump",
        slower=project.suite(lock_id.suite).bench or BenchSettings(),
    )
