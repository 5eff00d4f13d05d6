"""The releases of a package, from the places that uv would install it from."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.version import InvalidVersion, Version

from harness.base.errors import MachineError
from harness.config import Project, Resolution
from harness.locks.pins import normalise
from harness.locks.tags import supported_tags, wheel_rank
from harness.model import LockId
from harness.uv.indexes import Indexes, page_of, suite_indexes

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_THREADS = 8


@dataclass(frozen=True)
class _Listed:
    """A file as a page or a folder lists it, whichever package it is of."""

    name: str
    yanked: bool = False
    uploaded: datetime | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class File:
    """A wheel or a source archive of one package."""

    name: str
    version: Version
    yanked: bool
    #: It is None where the index does not say.
    uploaded: datetime | None
    #: The position of its index in the order of search, or None for a folder or page of links.
    index: int | None
    #: It is None where the index does not say.
    sha256: str | None = None

    @property
    def is_wheel(self) -> bool:
        """Whether it is a wheel, and no source archive."""
        return self.name.endswith(".whl")


@dataclass(frozen=True)
class Release:
    """One version of a package on an index."""

    version: str
    #: Whether all of its files are yanked.
    yanked: bool = False


def releases(project: Project, lock_id: LockId, name: str) -> list[Release]:
    """Return a package's releases, oldest first, whether or not they fit the lock's Python.

    For an oldest suite, those that its lock would never take are left out.
    """
    files = files_of(suite_indexes(project, lock_id), name)
    if project.suite(lock_id.suite).resolution is Resolution.OLDEST:
        unfit = not_made_for(files, supported_tags(lock_id.python, project.platform(lock_id)))
        files = [file for file in files if file.version not in unfit]
    yanked: dict[Version, bool] = {}
    for file in files:
        yanked[file.version] = yanked.get(file.version, True) and file.yanked
    return [Release(str(version), yanked[version]) for version in sorted(yanked)]


def files_of(indexes: Indexes, name: str) -> list[File]:
    """Return all the files of a package that uv would choose among."""
    found: list[tuple[int | None, _Listed]] = [
        (None, file) for link in indexes.find_links() for file in _linked_files(indexes, link, name)
    ]
    for position, url in enumerate(indexes.search_order()):
        listed = _index_files(indexes, url, name)
        found += [(position, file) for file in listed]
        if listed and indexes.stops_at_first_index:
            break
    return [
        File(file.name, version, file.yanked, file.uploaded, position, file.sha256)
        for position, file in found
        if (version := _version_of(file.name, name))
    ]


class Catalogue:
    """The files of any package for one lock. Each package is looked up once."""

    def __init__(self, indexes: Indexes) -> None:
        self._indexes = indexes
        self._known: dict[str, list[File]] = {}

    def look_up(self, names: Iterable[str]) -> dict[str, list[File]]:
        """Return the files of each of these packages."""
        wanted = sorted(names)
        new = [name for name in wanted if name not in self._known]
        with ThreadPoolExecutor(_THREADS) as pool:
            self._known |= zip(new, pool.map(partial(files_of, self._indexes), new), strict=True)
        return {name: self._known[name] for name in wanted}


def with_wheel(files: Iterable[File], tags: Sequence[str]) -> set[Version]:
    """Return the versions that have a wheel with one of these tags."""
    by_tag = defaultdict(set)
    for file in (one for one in files if one.is_wheel):
        by_tag["-".join(file.name.split("-")[-3:])].add(file.version)
    fitting = (versions for tag, versions in by_tag.items() if wheel_rank(tag, tags) is not None)
    return set().union(*fitting)


def not_made_for(files: Sequence[File], tags: Sequence[str]) -> set[Version]:
    """Return the versions of a package that were not made for the Python and platform of `tags`.

    Such a release has no wheel that fits, although another release has. One that has no wheel at
    all may well install from its source, unless the package is a compiled one.
    """
    if not (fitting := with_wheel(files, tags)):
        return set()
    wheels = [file for file in files if file.is_wheel]
    is_compiled = not any(file.name.endswith("-any.whl") for file in wheels)
    return {file.version for file in (files if is_compiled else wheels)} - fitting


def between(versions: Iterable[str], good: str, bad: str) -> list[str]:
    """Return the versions strictly between `good` and `bad`, in order from good to bad.

    Pre-releases count only if one of the two ends is a pre-release.
    """
    start, end = Version(good), Version(bad)
    low, high = sorted((start, end))
    builds = {start.local, end.local}
    found = [
        version
        for version in sorted(map(Version, versions), reverse=end < start)
        if low < version < high
        and (not version.is_prerelease or start.is_prerelease or end.is_prerelease)
    ]
    # A release may come in many builds (+cpu, +cu121), which are not steps from one to the next.
    have_our_build = {version.public for version in (*found, start, end) if version.local in builds}
    return [str(v) for v in found if v.local in builds or v.public not in have_our_build]


def _index_files(indexes: Indexes, url: str, name: str) -> list[_Listed]:
    """Return the files that an index lists for a package. The index may be a folder."""
    if folder := _local_path(url):
        page = folder / name / "index.html"
        return _linked_files(indexes, str(page if page.exists() else page.parent), name)
    return _fetch(indexes, page_of(url, name), name)


def _linked_files(indexes: Indexes, link: str, name: str) -> list[_Listed]:
    """Return the files in a folder or on a page of links, whichever package they are of."""
    if not (path := _local_path(link)):
        return _fetch(indexes, link, name)
    if path.is_file():
        return _on_html_page(path.read_bytes())
    return [_Listed(file.name) for file in path.glob("*")]


def _local_path(address: str) -> Path | None:
    """Return the path that an address names, or None if it is on the network."""
    if address.startswith("file:"):
        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address)


def _fetch(indexes: Indexes, url: str, name: str) -> list[_Listed]:
    """Return the files that a page on the network lists.

    An error shows the host alone, since the rest of the address may be a secret.
    """
    from pypi_simple import ACCEPT_ANY, ProjectPage, UnsupportedRepoVersionError

    try:
        answer = indexes.get(url, accept=ACCEPT_ANY)
        # Some indexes are plain buckets, which answer 403 for a name that they don't have.
        if answer.status_code in (403, 404):
            return []
        if answer.ok and "html" in answer.headers.get("Content-Type", "html"):
            return _on_html_page(answer.content)
        if answer.ok:
            return list(_listed(ProjectPage.from_response(answer, name).packages))
        cause = f"it answers {answer.status_code}"
    except (OSError, ValueError, UnsupportedRepoVersionError) as error:
        cause = type(error).__name__
    raise MachineError(
        f"can't list the releases of {name} on {urlsplit(url).hostname}: {cause}",
        "check the network, the address and its credentials, then run again",
    )


def _listed(packages: Iterable["DistributionPackage"]) -> Iterator[_Listed]:
    for one in packages:
        yield _Listed(one.filename, one.is_yanked, one.upload_time, one.digests.get("sha256"))


def _on_html_page(page: bytes) -> list[_Listed]:
    """Return the files of an HTML page. Like uv, this takes their times where a page has them."""
    from pypi_simple import RepositoryPage

    found = []
    for link in RepositoryPage.from_html(page).links:
        uploaded = None
        with contextlib.suppress(ValueError):
            uploaded = datetime.fromisoformat(str(link.attrs.get("data-upload-time")))
            uploaded = uploaded.replace(tzinfo=uploaded.tzinfo or UTC)
        sha256 = link.url.partition("#sha256=")[2] or None
        found.append(_Listed(link.text.strip(), "data-yanked" in link.attrs, uploaded, sha256))
    return found


def _version_of(filename: str, name: str) -> Version | None:
    """Return the version in a file's name, if it is a wheel or an sdist of this package."""
    from pypi_simple import UnparsableFilenameError, parse_filename

    try:
        project, version, kind = parse_filename(filename, name)
        usable = kind in ("wheel", "sdist") and normalise(project) == name
        return Version(version) if usable else None
    except (UnparsableFilenameError, InvalidVersion):
        return None
