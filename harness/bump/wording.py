"""A bump's summary, and its advice when it is stuck."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.base.text import count, some
from harness.bisect.result import Unexplained
from harness.bump.result import Lost, Upgraded
from harness.locks.holds import Hold
from harness.model import LockId

ALLOW_SKIPS = "if the tests are meant not to run, use `harness bump --allow-skips`"


def summary(locks: Sequence[Upgraded], held: Sequence[Hold], lifted: Sequence[Hold]) -> str:
    names = {move.package for lock in locks for move in lock.moves}
    said = [f"upgrade {count(len(names), 'package')}"] if names else []
    for verb, holds in (("hold", held), ("lift the hold on", lifted)):
        said += [f"{verb} {some(sorted({hold.name for hold in holds}))}"] if holds else []
    if lost := {one.test for lock in locks for one in lock.lost}:
        said.append(f"stop running {count(len(lost), 'test')} that passed before")
    text = "; ".join(said) or "nothing to upgrade"
    return text[0].upper() + text[1:]


def no_longer_run(lost: Sequence[Lost]) -> str:
    return f"the upgrade stops running {count(len(lost), 'test')} that passed before"


def verdict(lock: Upgraded, name: str = "") -> str:
    state = f"no failure, but {no_longer_run(lock.lost)}" if lock.lost else "green"
    skips = f", {lock.skips:,} of them skipped" if lock.skips else ""
    return f"{name or lock.lock}: {state} ({count(lock.tests, 'test')}{skips})"


def bisect_command(lock_id: LockId) -> str:
    cuda = f" --cuda {lock_id.cuda}" if lock_id.cuda else ""
    return f"harness bisect --suite {lock_id.suite} --python {lock_id.python}{cuda}"


def red_already(lock_id: LockId) -> str:
    return (
        "make the suite green on the present lock first; "
        f"`{bisect_command(lock_id)} --good REVISION` finds what broke it"
    )


def for_bump(item: Unexplained, lock_id: LockId) -> Unexplained:
    """A bisection's advice names flags that only `harness bisect` has."""
    if "--good" in item.fix:
        return replace(item, fix=red_already(lock_id))
    by_hand = f"run `harness lock --upgrade`, then `{bisect_command(lock_id)}`"
    return replace(item, fix="; ".join(filter(None, [by_hand, item.fix])))
