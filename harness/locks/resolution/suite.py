"""Resolving the lock of one suite: its date, its floors, and the Pythons that it installs on."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from harness.config import Project, Resolution
from harness.locks.errors import Unresolvable
from harness.locks.inputs import under_test, unused_lines
from harness.locks.pins import Lock, Pin
from harness.locks.releases import Catalogue
from harness.locks.requirements import LAST_PATCH
from harness.locks.resolution.dates import AsOf, Dating
from harness.locks.resolution.installable import resolve_for_build_of_python
from harness.locks.resolution.oldest import resolve_oldest
from harness.locks.resolution.resolver import Request, resolve_request
from harness.model import LockId, minor


def resolve_suite(
    project: Project,
    lock_id: LockId,
    *,
    prefer: Mapping[str, Pin] | None = None,
    constraints: Iterable[str] = (),
    as_of: AsOf = None,
) -> Lock:
    """Return a lock of all that a suite asks for, from the indexes as they are now.

    A preferred pin stays if it can, and `constraints` add to the suite's own. Raises
    `Unresolvable` if no set of releases fits.
    """
    whole = Request.of(project, lock_id).within(constraints)
    request = replace(whole, prefer=prefer or {}, patch=LAST_PATCH, hashes=False, refresh=True)
    catalogue = Catalogue(request.indexes)
    dating = Dating(as_of, catalogue)
    request = dating.applied_to(request)
    if project.suite(lock_id.suite).resolution is Resolution.OLDEST:
        chosen = resolve_oldest(request, catalogue)
    else:
        chosen = resolve_for_build_of_python(request, catalogue)
    lock = _for_first_patch(request, chosen)
    notes = [
        *unused_lines(project, lock_id.suite),
        *_unused_sources(project, lock_id, lock),
        *dating.notes(lock),
        *chosen.notes,
    ]
    if lock.patch:
        notes.append(f"{lock_id.name} needs Python {minor(lock_id.python)}.{lock.patch} or newer")
    return replace(lock, notes=tuple(notes))


def _unused_sources(project: Project, lock_id: LockId, lock: Lock) -> Iterator[str]:
    """Yield a sentence for each pin from an index that the project tells uv to take elsewhere."""
    for _, metadata in under_test(project, lock_id.suite):
        for name, sources in metadata.uv_sources.items():
            keys, pin = {key for source in sources for key in source}, lock.pins.get(name)
            if pin and pin.version and keys & {"workspace", "path", "git", "url"}:
                key = "'project'" if keys & {"workspace", "path"} else "'requires', with its URL"
                yield (
                    f"{pin.name} {pin.version} comes from an index, and not from its source in "
                    f"{metadata.where}; add it to the suite's {key}"
                )


def _for_first_patch(request: Request, chosen: Lock) -> Lock:
    """Return the chosen pins with hashes, as a lock for the first patch release that they allow.

    They were chosen for the last patch release, so that no release is passed over for excluding
    the first ones. The lock also gets any package that only the earlier ones need.
    """
    released = [pin for pin in chosen.pins.values() if pin.version]
    # The user's pins keep their hashes, if the release has only gained files.
    same = {
        n: pin for n, pin in request.prefer.items() if pin.same_release(chosen.pins.get(n, pin))
    }
    exact = replace(
        request.within(pin.requirement for pin in released),
        requirements=[*request.requirements, *(pin.name for pin in released)],
        inputs=chosen.inputs or request.inputs,
        prefer={**chosen.pins, **same},
        hashes=True,
    )

    def fits(patch: int) -> bool:
        try:
            return bool(resolve_request(replace(exact, patch=patch, hashes=False, refresh=False)))
        except Unresolvable:
            return False

    try:
        return resolve_request(replace(exact, patch=0))
    except Unresolvable:
        first = bisect_left(range(LAST_PATCH), True, lo=1, key=fits)
        return resolve_request(replace(exact, patch=first))
