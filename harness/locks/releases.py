"""The releases of a package, from the places that uv would install it from."""

import os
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
from harness.locks.pyproject import read_toml
from harness.model import LockId
from harness.uv.indexes import Indexes, suite_indexes

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

TIMEOUT = 60

#: A file's name, and whether it is yanked.
_File = tuple[str, bool]


@dataclass(frozen=True)
class Release:
    version: str
    #: All of its files are.
    yanked: bool = False


def releases(project: Project, lock_id: LockId, name: str) -> list[Release]:
    """Oldest first, whether or not they can be installed on the lock's Python."""
    settings = suite_indexes(project, lock_id)
    urls, links = _sources(settings)
    files = [file for link in links for file in _linked_files(link, name)]
    for url in urls:
        found = _index_files(url, name)
        files += found
        if found and "unsafe" not in settings.variables.get("UV_INDEX_STRATEGY", ""):
            break
    yanked: dict[Version, bool] = {}
    for filename, is_yanked in files:
        if version := _version_of(filename, name):
            yanked[version] = yanked.get(version, True) and is_yanked
    return [Release(str(version), yanked[version]) for version in sorted(yanked)]


def between(versions: Iterable[str], good: str, bad: str) -> list[str]:
    """Those strictly between two, from good to bad. Pre-releases count only if an end is one."""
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
    kindred = {version.public for version in (*found, start, end) if version.local in builds}
    return [str(v) for v in found if v.local in builds or v.public not in kindred]


def _sources(settings: Indexes) -> tuple[list[str], list[str]]:
    """The indexes in the order of search, and the folders and pages of links."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    links = list(filter(None, settings.variables.get("UV_FIND_LINKS", "").split(",")))
    urls, default, no_index = settings.urls, "", settings.no_index
    if "UV_DEFAULT_INDEX" in settings.variables and urls:
        default = urls.pop()
    for config in map(read_toml, _uv_configs()):
        for index in config.get("index", []):
            if index.get("default"):
                default = default or index["url"]
            elif not index.get("explicit"):
                (links if index.get("format") == "flat" else urls).append(index["url"])
        for table in (config.get("pip", {}), config):
            urls += table.get("extra-index-url", [])
            links += table.get("find-links", [])
            default = default or table.get("index-url", "")
            no_index = no_index or table.get("no-index", False)
    return [] if no_index else [*urls, default or PYPI_SIMPLE_ENDPOINT], links


def _uv_configs() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [own / "uv/uv.toml", Path("/etc/xdg/uv/uv.toml"), Path("/etc/uv/uv.toml")]


def _index_files(url: str, name: str) -> list[_File]:
    if folder := _local(url):
        page = folder / name / "index.html"
        return _linked_files(str(page if page.exists() else page.parent), name)
    address = urlsplit(url)
    return _fetch(address._replace(path=f"{address.path.rstrip('/')}/{name}/").geturl(), name)


def _linked_files(link: str, name: str) -> list[_File]:
    from pypi_simple import ProjectPage

    if not (path := _local(link)):
        return _fetch(link, name)
    if path.is_file():
        return list(_listed(ProjectPage.from_html(name, path.read_bytes()).packages))
    return [(file.name, False) for file in path.glob("*")]


def _local(address: str) -> Path | None:
    if address.startswith("file:"):
        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address)


def _fetch(url: str, name: str) -> list[_File]:
    """An error shows the host alone: the rest of the address may be a secret."""
    from pypi_simple import ProjectPage, PyPISimple, UnsupportedRepoVersionError

    try:
        with PyPISimple(auth=_login(url)) as client:
            answer = client.s.get(
                url,
                headers={"Accept": client.accept},
                timeout=TIMEOUT,
                verify=os.environ.get("SSL_CERT_FILE") or True,
            )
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


def _login(url: str) -> tuple[str, str] | None:
    """uv's variables for the credentials of a named index."""
    named = [word.partition("=")[::2] for word in os.environ.get("UV_INDEX", "").split()]
    named.append(os.environ.get("UV_DEFAULT_INDEX", "").partition("=")[::2])
    for config in map(read_toml, _uv_configs()):
        named += [(index.get("name", ""), index["url"]) for index in config.get("index", [])]
    for name, address in named:
        prefix = f"UV_INDEX_{normalise(name).replace('-', '_').upper()}"
        if address and url.startswith(address.rstrip("/") + "/"):
            login = os.getenv(f"{prefix}_USERNAME", ""), os.getenv(f"{prefix}_PASSWORD", "")
            return login if any(login) else None
    return None


def _listed(packages: Iterable["DistributionPackage"]) -> Iterator[_File]:
    return ((package.filename, package.is_yanked) for package in packages)


def _version_of(filename: str, name: str) -> Version | None:
    from pypi_simple import UnparsableFilenameError, parse_filename

    try:
        project, version, kind = parse_filename(filename, name)
        usable = kind in ("wheel", "sdist") and normalise(project) == name
        return Version(version) if usable else None
    except (UnparsableFilenameError, InvalidVersion):
        return None
