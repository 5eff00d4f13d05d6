"""`--as-of`: resolving to the releases of a past day.

uv does that by the time at which each file was uploaded, with two catches. It leaves out a file
that has no such time, as on PyTorch's index, and would take the next index's in silence. And the
pytest of that day may be too old to run at all.
"""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from harness.base.errors import InputError
from harness.locks.errors import Unresolvable
from harness.locks.inputs import ALWAYS
from harness.locks.pins import Lock
from harness.locks.releases import Catalogue, File
from harness.locks.requirements import name_of, satisfies
from harness.locks.resolution.installable import excluding
from harness.locks.resolution.resolver import Request, resolve_request
from harness.locks.resolution.runnable import pytest_floors

#: The time at which to take the newest releases. A date means the end of that day in UTC.
AsOf = datetime.date | str | None


class Dating:
    """Limits a request to the releases of one moment, and says where it had to depart from that."""

    def __init__(self, as_of: AsOf, catalogue: Catalogue) -> None:
        self._moment, self._catalogue = moment_of(as_of), catalogue
        #: The files of each package of which some have no time.
        self._undated: dict[str, list[File]] = {}
        #: Those of pytest, xdist and their dependencies that were too old at the moment.
        self._raised: list[str] = []

    def applied_to(self, request: Request) -> Request:
        """Return the request, limited to the moment. Without a moment, it is unchanged."""
        if not self._moment:
            return request
        dated = replace(request, moment=self._moment)
        if len(request.indexes.search_order()) > 1 and not request.indexes.is_offline:
            dated = self._with_undated_files(dated)
        return self._with_runnable_pytest(dated)

    def notes(self, lock: Lock) -> Iterator[str]:
        """Yield a sentence for each pin of the resolved lock that the moment did not decide."""
        day = self._moment[:10]
        for name in (one for one in self._raised if one in lock.pins):
            yield f"{name} is {lock.pins[name].label}, since that of {day} is too old to run here"
        for name, files in self._undated.items():
            if not (pin := lock.pins.get(name)) or not pin.version:
                continue
            version = Version(pin.version)
            if not any(_public(file) == version.public for file in files if file.uploaded):
                yield f"{name} {version} may be newer than {day}: its index has no upload times"
            elif not any(file.version == version for file in files if not file.uploaded):
                yield f"{name} {version} is from a later index: the first has no such release"

    def _with_undated_files(self, request: Request) -> Request:
        """Let uv take files that have no time, where another index dates their release."""
        seen: set[str] = set()
        names = {*map(name_of, request.requirements), *_names(replace(request, moment=""))}
        while new := names - seen:
            seen |= new
            listed = self._catalogue.look_up(new)
            undated = {
                name: files
                for name, files in listed.items()
                if any(file.index is not None and not file.uploaded for file in files)
            }
            self._undated |= undated
            late = {name: self._too_new(files) for name, files in undated.items()}
            request = replace(request.within(excluding(late)), undated=sorted(self._undated))
            names = _names(request)
        if not any(
            file.uploaded for files in self._catalogue.look_up(seen).values() for file in files
        ):
            message = "no index of this suite says when its files were uploaded"
            raise InputError(message, "use an index that does, or do without a date")
        return request

    def _too_new(self, files: Sequence[File]) -> set[Version]:
        """Return the versions of a package that are known, or are likely, to be too new.

        A build like `2.5.0+cu126` is as old as `2.5.0`. An index that shares no release with the
        dated ones has another package of the same name, and nothing can be said of that one.
        """
        end = datetime.datetime.fromisoformat(self._moment)
        dated = {_public(file) for file in files if file.uploaded}
        in_time = {_public(file) for file in files if file.uploaded and file.uploaded <= end}
        undated = {_public(file) for file in files if not file.uploaded}
        late = set(map(Version, dated - in_time))
        if dated & undated:
            last = max(map(Version, in_time), default=Version("0"))
            late |= {version for version in map(Version, undated) if version > last}
        return late

    def _with_runnable_pytest(self, request: Request) -> Request:
        """Raise pytest and xdist, and what they need, to the first releases that can run."""
        floors = pytest_floors(request.lock_id.python, of_one_day=True)
        dated = resolve_request(request)
        self._raised = [
            name_of(floor)
            for floor in map(Requirement, floors)
            if (pin := dated.pins.get(name_of(floor))) and not satisfies(pin, floor)
        ]
        if not self._raised:
            return request.within(floors)
        alone = replace(request, requirements=ALWAYS, prefer={}, moment="", lowest=True)
        tools = resolve_request(replace(alone, constraints=floors)).pins
        return replace(
            request.within(floors),
            prefer={**dated.pins, **{name: tools[name] for name in tools.keys() & self._raised}},
            undated=sorted({*request.undated, *tools, *self._raised}),
        )


def _public(file: File) -> str:
    return file.version.public


def _names(request: Request) -> set[str]:
    """Return the packages from an index that a request resolves to, or none if it can't be."""
    try:
        return {name for name, pin in resolve_request(request).pins.items() if pin.version}
    except Unresolvable:
        return set()


def moment_of(as_of: AsOf) -> str:
    """Return a date or a time in ISO 8601 with its time zone, or "" for None."""
    if isinstance(as_of, str):
        kind = datetime.date if len(as_of) <= len("2025-01-31") else datetime.datetime
        try:
            as_of = kind.fromisoformat(as_of)
        except ValueError:
            raise InputError(f"'{as_of}' is not a date", "write it like 2025-01-31") from None
    if isinstance(as_of, datetime.datetime):
        return as_of.replace(tzinfo=as_of.tzinfo or datetime.UTC).isoformat()
    return f"{as_of.isoformat()}T23:59:59.999+00:00" if as_of else ""
