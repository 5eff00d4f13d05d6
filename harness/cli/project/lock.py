"""`harness lock`: write the locks and print what moved, or check that they are up to date."""

import contextlib

import click

from harness.base.errors import InputError
from harness.base.redact import redact
from harness.base.text import label
from harness.cli import show_error
from harness.config import Project, find_project
from harness.locks import Lock, check_locks, moves, stored_lock
from harness.locks.check import stray_locks
from harness.locks.resolution.plan import plan_locks, write_locks


@click.command()
@click.option("--check", is_flag=True, help="Only verify the locks. Works offline.")
@click.option("--upgrade", "-U", is_flag=True, help="Move the PKGs, or all pins, to the newest.")
@click.option("--as-of", metavar="DATE", help="Lock the newest releases of that day (UTC).")
@click.argument("packages", metavar="[PKG]...", nargs=-1)
def command(check: bool, upgrade: bool, as_of: str | None, packages: tuple[str, ...]) -> int:
    """Write the lock of each suite and Python, or verify them.

    Without --upgrade or --as-of, no pin moves that need not. If one lock can't be resolved, none
    is written.

    \b
    Example:
      harness lock --upgrade numpy scipy
    """
    if packages and not upgrade:
        raise InputError("packages are named only after --upgrade", "add --upgrade")
    if check and (upgrade or as_of is not None):
        raise InputError("--check changes nothing", "leave out --upgrade and --as-of")
    project = find_project()
    if names := [name for name, suite in project.config.suites.items() if suite.pixi]:
        left = f"pixi.lock is left to pixi, which checks it at each run of {', '.join(names)}"
        click.echo(f"{left}, and in `harness doctor`", err=True)
    if check:
        return _check(project)
    old = {lock_id: stored_lock(project, lock_id) for lock_id in project.lock_files()}
    planned = plan_locks(project, upgrade=packages or upgrade, as_of=as_of)
    write_locks(project, planned)
    lines = []
    for lock_id, lock in planned.items():
        lines += _changes(lock_id.path, old[lock_id], lock)
    for name in stray_locks(project):
        (project.root / name).unlink()
        with contextlib.suppress(OSError):
            (project.root / name).parent.rmdir()
        lines.append(f"{name}: removed, since no suite owns it")
    click.echo("\n".join(lines) or f"{_the_locks_are(project)} up to date; nothing moved")
    for note in dict.fromkeys(note for lock in planned.values() for note in lock.notes):
        click.echo(f"note: {label(redact(note))}")
    return 0


def _check(project: Project) -> int:
    """Print what is wrong with the locks, and return the exit code."""
    if errors := check_locks(project):
        return max([show_error(error) for error in errors])
    click.echo(f"{_the_locks_are(project)} up to date")
    return 0


def _the_locks_are(project: Project) -> str:
    """Return the start of a sentence about all locks, in the singular or the plural."""
    count = len(project.lock_files())
    return "the lock is" if count == 1 else f"all {count} locks are"


def _changes(name: str, old: Lock | None, new: Lock) -> list[str]:
    """Return the lines that tell how a lock changed. There are none if it did not."""
    if not old:
        return [f"{name}: written, {len(new.pins)} pins"]
    lines = [f"  {move}" for move in moves(old, new)]
    for pin in new.pins.values():
        before = old.pins.get(pin.name)
        if before and before.same_release(pin) and set(before.hashes) - set(pin.hashes):
            lines.append(f"  {pin.name} {pin.label}: the lock had a hash that the index has not")
    if lines:
        return [f"{name}:", *lines]
    return [f"{name}: updated; nothing moved"] if old.text != new.text else []
