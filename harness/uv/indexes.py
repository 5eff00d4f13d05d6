"""Where packages come from, by the suite's `indexes`, uv's or pip's variables and `uv.toml`.

uv is given the variables, and reads `uv.toml` itself. It can neither list a package's releases nor
download a file without installing it, so the harness does those two over HTTP. For them, `Indexes`
works out which places uv would search and how it would log in.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

import msgspec
from msgspec import Struct

from harness.base.errors import InputError
from harness.base.files import read_text, shown
from harness.config import Project
from harness.config.suite import VARIABLE
from harness.model import LockId

if TYPE_CHECKING:
    import requests

#: How many seconds an index may stay silent.
TIMEOUT = 60
#: How often a request is repeated after a passing fault, unless UV_HTTP_RETRIES says otherwise.
_RETRIES = 3


@dataclass(frozen=True)
class Indexes:
    """The places that the packages of one lock come from, and the logins for them."""

    #: The variables that tell uv of them. uv reads the user's `uv.toml` besides.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: Use no index at all, but only folders and pages of links.
    no_index: bool = False
    #: The values that went into the suite's addresses, which must be masked in all output.
    secrets: tuple[str, ...] = field(default=(), repr=False)
    #: The HTTP status of each page that was asked for to check a login, so that it is asked once.
    statuses: dict[str, int] = field(default_factory=dict, repr=False, compare=False)

    @property
    def stops_at_first_index(self) -> bool:
        """Whether uv looks no further than the first index that knows a package's name."""
        configured = (config.index_strategy for config in _read_configs())
        strategy = self.variables.get("UV_INDEX_STRATEGY") or next(filter(None, configured), "")
        return "unsafe" not in strategy

    @property
    def is_offline(self) -> bool:
        """Whether uv is set to use its cache alone."""
        variable = self.variables.get("UV_OFFLINE") or _setting("UV_OFFLINE")
        return _is_true(variable) or any(config.offline for config in _read_configs())

    def alone(self, url: str) -> "Indexes":
        """Return settings under which uv asks one of these indexes first, and trusts its answer."""
        name = next((one.name for one in self._indexes(_read_configs()) if one.url == url), "")
        index = f"{name}={url}" if name else url
        variables = {"UV_DEFAULT_INDEX": index, "UV_INDEX": index}
        return Indexes({**variables, "UV_INDEX_STRATEGY": "first-index"}, secrets=self.secrets)

    def search_order(self) -> list[str]:
        """Return the addresses of the indexes that uv searches, in order, with any credentials."""
        from pypi_simple import PYPI_SIMPLE_ENDPOINT

        configs = _read_configs()
        if self.no_index or any(config.no_index for config in configs):
            return []
        indexes = [index for index in self._indexes(configs) if not index.explicit or index.default]
        others = [index.url for index in indexes if not index.default and not index.is_flat]
        default = next((index.url for index in indexes if index.default), PYPI_SIMPLE_ENDPOINT)
        return [*others, default]

    def find_links(self) -> list[str]:
        """Return the folders and the pages of links that uv searches besides the indexes."""
        links = [link for link in self.variables.get("UV_FIND_LINKS", "").split(",") if link]
        for config in _read_configs():
            flat = [index for index in config.index if index.is_flat]
            links += [index.url for index in flat if not index.default and not index.explicit]
            links += config.find_links
        return links

    def login(self, url: str) -> tuple[str, str] | None:
        """Return the user and the password for a page or a file, or None if no index has any.

        The login of the index that the address is under comes first, then one in the address
        itself, and then that of any index on the same host. The last is for files, since uv leaves
        the credentials out of their addresses. No login is ever given to another host.
        """
        indexes = self._indexes(_read_configs())
        above = [index for index in indexes if url.startswith(index.url.rstrip("/") + "/")]
        same_host = [index for index in indexes if _origin(index.url) == _origin(url)]
        logins = (index.login() for index in [*above, _Index(url), *same_host])
        return next(filter(None, logins), None)

    def get(self, url: str, *, accept: str = "*/*", stream: bool = False) -> "requests.Response":
        """Ask an index for a page or a file, with the login and the certificates that uv would use.

        Where `login` has none, `~/.netrc` is used. The text of an error from here holds the
        address, so it must not be shown.
        """
        import requests.adapters
        from urllib3.util import Retry

        retries = _setting("UV_HTTP_RETRIES")
        policy = Retry(
            int(retries) if retries.isdecimal() else _RETRIES,
            backoff_factor=0.5,
            status_forcelist=(429, 500, 502, 503, 504),
            raise_on_status=False,
        )
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=policy))
            return session.get(
                url,
                headers={"Accept": accept},
                auth=self.login(url),
                verify=os.environ.get("SSL_CERT_FILE") or True,
                timeout=TIMEOUT,
                stream=stream,
            )

    def _indexes(self, configs: Iterable["_Config"]) -> list["_Index"]:
        """Return every index of the variables, and then of `uv.toml`, in uv's order of priority."""
        indexes = []
        for variable in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX"):
            for word in self.variables.get(variable, "").split():
                named = re.fullmatch(r"([\w.-]+)=(.*)", word)
                name, url = named.groups() if named else ("", word)
                indexes.append(_Index(url, name, default=variable == "UV_DEFAULT_INDEX"))
        return indexes + [index for config in configs for index in config.indexes()]


def suite_indexes(project: Project, lock_id: LockId) -> Indexes:
    """Return the indexes for a lock: the suite's own first, and then the user's.

    The user's are those of uv's variables, or of pip's where uv's are unset.
    """
    written = project.suite(lock_id.suite).index_urls(lock_id.cuda)
    own = [_expanded(url, lock_id.suite) for url in written]
    no_index = _is_true(_setting("UV_NO_INDEX", "PIP_NO_INDEX"))
    from_pip = not _setting("UV_INDEX", "UV_EXTRA_INDEX_URL") and _setting("PIP_EXTRA_INDEX_URL")
    links = _setting("UV_FIND_LINKS").split(",")
    if no_index and not any(links):
        links = _setting("PIP_FIND_LINKS").split()
    # By default uv never looks past the first index that knows a name. A nightly index would
    # then hide every release, and PyTorch's would hide all but a few of NumPy's.
    strategy = "unsafe-first-match" if own else "unsafe-best-match" if from_pip else ""
    variables = {
        "UV_DEFAULT_INDEX": _absolute(
            _setting("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
        ),
        "UV_INDEX": " ".join([*own, *map(_absolute, _setting("UV_INDEX").split())]),
        "UV_EXTRA_INDEX_URL": " ".join(
            map(_absolute, (from_pip or _setting("UV_EXTRA_INDEX_URL")).split())
        ),
        "UV_FIND_LINKS": ",".join(_absolute(link) for link in links if link),
        "UV_INDEX_STRATEGY": _setting("UV_INDEX_STRATEGY") or strategy,
    }
    secrets = tuple(os.environ[name] for url in written for name in VARIABLE.findall(url))
    return Indexes({name: value for name, value in variables.items() if value}, no_index, secrets)


def page_of(index: str, name: str) -> str:
    """Return the address of a package's page on an index."""
    address = urlsplit(index)
    return address._replace(path=f"{address.path.rstrip('/')}/{name}/").geturl()


def folder_only(folder: Path) -> Indexes:
    """Return settings under which uv installs from one folder of wheels, and uses no network."""
    return Indexes({"UV_FIND_LINKS": folder.resolve().as_uri(), "UV_OFFLINE": "1"}, no_index=True)


def _is_true(value: str) -> bool:
    return value.lower() in ("1", "true", "yes", "on")


def _setting(*names: str) -> str:
    """Return the value of the first of these variables that is set, or "" if none is."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def _absolute(address: str) -> str:
    """Make a path absolute, since uv runs in another folder. A URL stays as it is."""
    return address if not address or "://" in address else str(Path(address).absolute())


def _expanded(url: str, suite: str) -> str:
    """Fill in each `${NAME}` of an address. A value that is part of the login is quoted."""

    def value(match: re.Match[str]) -> str:
        if not (given := os.environ.get(match[1], "").strip()):
            message = f"an index of suite '{suite}' needs the variable {match[1]}, which is not set"
            raise InputError(message, f"export {match[1]}, or make it a masked CI variable")
        in_login = re.fullmatch(r"\w+://[^/]*", url[: match.start()]) and re.match(
            r"[^/]*@", url[match.end() :]
        )
        return quote(given, safe="") if in_login else given

    return VARIABLE.sub(value, url)


def _origin(url: str) -> str:
    """Return the scheme, the host and the port of an address."""
    return re.sub(r"^(\w+://)(?:[^/]*@)?([^/]*).*", r"\1\2", url)


class _Index(Struct, frozen=True):
    """One index, with the fields of an `[[index]]` table of `uv.toml`."""

    url: str
    name: str = ""
    #: It is searched last, in place of PyPI.
    default: bool = False
    #: It serves only the packages that a project assigns to it.
    explicit: bool = False
    format: str = "simple"

    @property
    def is_flat(self) -> bool:
        """Whether it is one folder or page of links, instead of a page for each package."""
        return self.format == "flat"

    def login(self) -> tuple[str, str] | None:
        """Return the login in uv's variables for the index's name, or else that in its address."""
        prefix = f"UV_INDEX_{re.sub(r'[.-]', '_', self.name).upper()}"
        login = os.getenv(f"{prefix}_USERNAME", ""), os.getenv(f"{prefix}_PASSWORD", "")
        if not any(login):
            address = urlsplit(self.url)
            login = unquote(address.username or ""), unquote(address.password or "")
        return login if any(login) else None


class _Config(Struct, frozen=True, rename="kebab"):
    """The settings of a `uv.toml`, or of its `[pip]` table, that say where packages come from."""

    index: tuple[_Index, ...] = ()
    index_url: str = ""
    extra_index_url: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    index_strategy: str = ""
    offline: bool = False
    pip: "_Config | None" = None

    def indexes(self) -> list[_Index]:
        """Return its indexes, whichever of the three keys names them."""
        default = [_Index(self.index_url, default=True)] if self.index_url else []
        return [*self.index, *map(_Index, self.extra_index_url), *default]


def _read_configs() -> list[_Config]:
    """Read the user's and the system's `uv.toml`, and return their settings, strongest first."""
    configs = []
    for path in filter(Path.exists, _config_paths()):
        try:
            config = msgspec.toml.decode(read_text(path), type=_Config)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{shown(path)}: not valid TOML: {error}", "correct it") from None
        # A file's `[[index]]` tables outrank its `[pip]` table, which outranks its other keys.
        others = msgspec.structs.replace(config, index=())
        configs += [_Config(index=config.index), config.pip or _Config(), others]
    return configs


def _config_paths() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if _is_true(os.environ.get("UV_NO_CONFIG", "")):
        return []
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [own / "uv/uv.toml", Path("/etc/xdg/uv/uv.toml"), Path("/etc/uv/uv.toml")]
