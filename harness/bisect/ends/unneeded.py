"""Leaves out of an end those pins that can't be had and that the suite does not need.

A list of all that some environment held has packages of the system, and others that never fitted
together. The suite needs only what its requirements lead to. Every other pin is kept if it can be,
since the tests may import it, or it may be a plugin of pytest.
"""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from harness import uv
from harness.base.errors import HarnessError, InputError, MachineError
from harness.base.redact import redact
from harness.base.text import gist
from harness.config import Project
from harness.envs.installer import install
from harness.envs.overlay import Overlay
from harness.locks import Lock, Pin, PinError, Unresolvable, make_lock, suite_requirements
from harness.locks.listings import Listing
from harness.locks.requirements import Declaration, applies, marker_values, name_of
from harness.locks.resolution.resolver import resolve
from harness.machine.pythons import find_python
from harness.model import LockId

#: This raises an error unless the pins can be installed beside those that the suite needs.
Check = Callable[[Sequence[Pin]], None]
_PIN_IT = "pin each like NAME==VERSION; `pip list --format=freeze` writes every package so"


@dataclass(frozen=True)
class Pruned:
    """The pins of an end that can be installed."""

    lock: Lock
    #: For each package that was left out: the file, the line and the cause.
    left_out: Mapping[str, str]


def prune(
    project: Project,
    lock_id: LockId,
    label: str,
    listing: Listing,
    more: Sequence[str],
    other: Lock,
) -> Pruned:
    """Return the pins of an end that make an environment, along with the requirements in `more`.

    A pin that the suite needs is never left out or replaced, so that is an error. `other` is the
    other end, whose pin stands in for one that is left out. A missing package would be a suspect.
    """
    known = {**listing.spare, **listing.pins}
    asked = map(Requirement, suite_requirements(project, lock_id))
    listed = {*known, *listing.unusable}
    # The end may be older than the bounds that the suite now asks for.
    roots = [f"{one.name}[{','.join(one.extras)}]" for one in asked if name_of(one) in listed]
    roots += [text for text in more if name_of(text) not in listed]
    needs = _needed(project, lock_id, label, listing, roots, other)
    needed = [known[name] for name in needs if name in known]
    optional = [pin for name, pin in listing.pins.items() if name not in needs]
    prefer = {**other.pins, **known}
    with _installer(project, lock_id, label) as install_pins:

        def check(pins: Sequence[Pin]) -> None:
            exact = [pin.requirement for pin in (*needed, *pins)]
            full = resolve(project, lock_id, [*exact, *roots], prefer=prefer, hashes=False)
            install_pins([pin for name, pin in full.pins.items() if name not in needs])

        kept, left_out = _keep_what_fits(optional, listing, label, other, check)
    return Pruned(make_lock([*needed, *kept]), left_out)


def prune_overlaid(
    overlay: Overlay, label: str, listing: Listing, names: Collection[str], other: Lock
) -> Pruned:
    """Return those of an end's pins that can be laid over the user's packages, as `prune` does.

    Only the pins in `names` will be installed, so no others are tried.
    """
    needs = _needed_when_installed(overlay)
    _refuse_unusable(listing, needs)
    known = {name: pin for name, pin in listing.spare.items() if name in needs} | listing.pins
    needed = [pin for name, pin in known.items() if name in needs and name in names]
    optional = [pin for name, pin in known.items() if name not in needs and name in names]

    def check(pins: Sequence[Pin]) -> None:
        overlay.switch_to(make_lock([*needed, *pins]))

    kept, left_out = _keep_what_fits(optional, listing, label, other, check)
    same = [pin for name, pin in known.items() if name not in names]
    return Pruned(make_lock([*same, *needed, *kept]), left_out)


def _needed(
    project: Project, lock_id: LockId, label: str, listing: Listing, roots: list[str], other: Lock
) -> Collection[str]:
    """Return the packages that some requirements lead to, at the releases of an end."""
    known = {**listing.spare, **listing.pins}
    limits = [pin.requirement for pin in known.values()]
    _refuse_unusable(listing, set(map(name_of, roots)))
    while True:
        try:
            prefer = {**other.pins, **known}
            lock = resolve(project, lock_id, roots, prefer=prefer, constraints=limits, hashes=False)
        except Unresolvable as error:
            pin = known.get(error.package)
            if pin and pin.url and pin.requirement not in roots:
                roots = [
                    *roots,
                    pin.requirement,
                ]  # No index has it, so uv must be told its address.
                continue
            _refuse_unusable(listing, [error.package])
            raise InputError(
                f"the pins of {listing.places.get(error.package, label)} make no environment: "
                f"{error.refusal}",
                "give pins that can be installed together",
            ) from None
        _refuse_unusable(listing, lock.pins)
        return lock.pins.keys()


def _needed_when_installed(overlay: Overlay) -> set[str]:
    """Return the packages that the suite's requirements lead to, among the user's packages."""
    base, markers = overlay.base, marker_values(overlay.base.lock_id.python)
    waiting = list(map(Requirement, suite_requirements(base.project, base.lock_id)))
    seen: set[tuple[str, str]] = set()
    while waiting:
        need = waiting.pop()
        for name, extra in {(name_of(need), extra) for extra in ("", *need.extras)} - seen:
            seen.add((name, extra))
            if package := base.interpreter.installed.get(name):
                requires = Declaration.read(package.metadata()).requires
                waiting += [one for one in requires if applies(one, {**markers, "extra": extra})]
    return {name for name, _ in seen}


def _refuse_unusable(listing: Listing, needed: Collection[str]) -> None:
    if causes := [why for name, why in listing.unusable.items() if name in needed]:
        raise InputError("\n  ".join(f"{why}, and the suite needs it" for why in causes), _PIN_IT)


def _keep_what_fits(
    pins: Sequence[Pin], listing: Listing, label: str, other: Lock, check: Check
) -> tuple[list[Pin], dict[str, str]]:
    """Return the pins that can be installed together, and the cause for each that is left out."""
    # Of two that conflict, the first stays: the one whose change may be the culprit.
    ranked = sorted(
        pins, key=lambda pin: (pin.name not in other.pins, other.pins.get(pin.name) == pin)
    )
    kept, errors = _sift([], ranked, check)
    left_out = dict(listing.unusable)
    for pin, error in errors.items():
        cause = error.refusal if isinstance(error, PinError) and error.refusal else error.message
        where = listing.places.get(pin.name, label)
        left_out[pin.name] = gist(redact(f"{where}: {pin.requirement} can't be had: {cause}"), 400)
    stand_ins = [other.pins[name] for name in left_out if name in other.pins]
    return _sift(kept, [pin for pin in stand_ins if pin not in errors], check)[0], left_out


def _sift(
    kept: list[Pin], pins: Sequence[Pin], check: Check
) -> tuple[list[Pin], dict[Pin, HarnessError]]:
    """Add to `kept` each pin that passes the check with those before it. Also return the errors.

    Pins are tried in groups. A group that fails loses the pin that the error names, if that fails
    by itself too, and is otherwise halved.
    """
    errors: dict[Pin, HarnessError] = {}

    def error_of(group: Sequence[Pin]) -> HarnessError | None:
        try:
            check([*kept, *group])
        except InputError as error:
            return error
        except MachineError as error:
            # An address in a list may be out of reach for good. An index that is down is a fault.
            if not any(pin.url for pin in group):
                raise
            return error
        return None

    waiting = [list(pins)]
    while waiting:
        if not (group := waiting.pop()):
            continue
        if (error := error_of(group)) is None:
            kept = [*kept, *group]
            continue
        named = [pin for pin in group if isinstance(error, PinError) and pin.name == error.package]
        if len(group) == 1:
            errors[group[0]] = error
        elif named and (own := error_of(named)):
            errors[named[0]] = own
            waiting.append([pin for pin in group if pin not in named])
        else:
            waiting += [group[len(group) // 2 :], group[: len(group) // 2]]
    if errors and not kept:
        check([])  # If the needed pins fail by themselves, that is the error to show.
    return kept, errors


@contextmanager
def _installer(project: Project, lock_id: LockId, label: str) -> Iterator[Check]:
    """Give a function that installs pins into a spare environment, to see whether they build."""
    with tempfile.TemporaryDirectory(prefix="end-", dir=project.state_dir()) as folder:
        python = Path(folder, "env", "bin", "python")

        def install_pins(pins: Sequence[Pin]) -> None:
            if not python.exists():
                uv.create_venv(find_python(lock_id.python), python.parents[1])
            if pins:
                install(python, pins, uv.suite_indexes(project, lock_id), label)

        yield install_pins
