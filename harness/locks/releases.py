"""The releases of a package, from the places that uv would install it from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.version import InvalidVersion, Version

from harness.base.errors import MachineError
from harness.config import Project
from harness.locks.pins import normalise
from harness.model import LockId
from harness.uv.indexes import Indexes, suite_indexes

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

#: A file's name, and whether it is yanked.
_File = tuple[str, bool]


@dataclass(frozen=True)
class Release:
    """One version of a package on an index."""

    version: str
    #: Whether all of its files are yanked.
    yanked: bool = False


def releases(project: Project, lock_id: LockId, name: str) -> list[Release]:
    """Return a package's releases, oldest first, whether or not they fit the lock's Python."""
    indexes = suite_indexes(project, lock_id)
    files = [file for link in indexes.find_links() for file in _linked_files(indexes, link, name)]
    for url in indexes.search_order():
        found = _index_files(indexes, url, name)
        files += found
        if found and indexes.stops_at_first_index:
            break
    yanked: dict[Version, bool] = {}
    for filename, is_yanked in files:
        if version := _version_of(filename, name):
            yanked[version] = yanked.get(version, True) and is_yanked
    return [Release(str(version), yanked[version]) for version in sorted(yanked)]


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


def _index_files(indexes: Indexes, url: str, name: str) -> list[_File]:
    """Return the files that an index lists for a package. The index may be a folder."""
    if folder := _local_path(url):
        page = folder / name / "index.html"
        return _linked_files(indexes, str(page if page.exists() else page.parent), name)
    address = urlsplit(url)
    address = address._replace(path=f"{address.path.rstrip('/')}/{name}/")
    return _fetch(indexes, address.geturl(), name)


def _linked_files(indexes: Indexes, link: str, name: str) -> list[_File]:
    """Return the files in a folder or on a page of links, whichever package they are of."""
    from pypi_simple import ProjectPage

    if not (path := _local_path(link)):
        return _fetch(indexes, link, name)
    if path.is_file():
        return list(_listed(ProjectPage.from_html(name, path.read_bytes()).packages))
    return [(file.name, False) for file in path.glob("*")]


def _local_path(address: str) -> Path | None:
    """Return the path that an address names, or None if it is on the network."""
    if address.startswith("file:"):
        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address)


def _fetch(indexes: Indexes, url: str, name: str) -> list[_File]:
    """Return the files that a page on the network lists.

    An error shows the host alone, since the rest of the address may be a secret.
    """
    from pypi_simple import ACCEPT_ANY, ProjectPage, UnsupportedRepoVersionError

    try:
        answer = indexes.get(url, accept=ACCEPT_ANY)
        # Some indexes are plain buckets, which answer 403 for a name that they don't have.
        if answer.status_code in (403, 404):
            return []
        if answer.ok:
            return list(_listed(ProjectPage.from_response(answer, name).packages))
        cause = f"it answers {answer.status_code}"
    except (OSError, ValueError, UnsupportedRepoVersionError) as error:
        cause = type(error).__name__
    raise MachineError(
        f"can't list the releases of {name} on {urlsplit(url).hostname}: {cause}",
        "check the network, the address and its credentials, then run again",
    )


def _listed(packages: Iterable["DistributionPackage"]) -> Iterator[_File]:
    return ((package.filename, package.is_yanked) for package in packages)


def _version_of(filename: str, name: str) -> Version | None:
    """Return the version in a file's name, if it is a wheel or an sdist of this package."""
    from pypi_simple import UnparsableFilenameError, parse_filename

    try:
        project, version, kind = parse_filename(filename, name)
        usable = kind in ("wheel", "sdist") and normalise(project) == name
        return Version(version) if usable else None
    except (UnparsableFilenameError, InvalidVersion):
        return None
