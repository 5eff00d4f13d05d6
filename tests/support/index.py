"""A package index over loopback HTTP, of wheels and sdists that are built on the spot.

    project.env.update(index.env)
    index.publish("alpha", "1.0", files={"alpha/__init__.py": "x = 1"}, requires=["beta<2"])

It starts out with pytest, xdist and their dependencies, repacked from the running interpreter.
"""

import base64
import contextlib
import hashlib
import io
import json
import os
import tarfile
import textwrap
import threading
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from urllib.parse import quote, unquote

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.bytecode import compile_once

LONG_AGO = "2000-01-01"
WHEEL = "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {}\n"

# A build backend with no needs of its own: the source tree holds the wheel's files.
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    {first}
    with zipfile.ZipFile(pathlib.Path(wheel_directory, {name!r}), "w") as wheel:
        for path in pathlib.Path("contents").rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                wheel.write(path, path.relative_to("contents"))
    return {name!r}
"""


def _stem(name, version):
    return f"{canonicalize_name(name).replace('-', '_')}-{version}"


def _with_record(contents, stem):
    contents = {path: c if isinstance(c, bytes) else c.encode() for path, c in contents.items()}
    record = f"{stem}.dist-info/RECORD"
    lines = []
    for path, content in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        lines.append(f"{path},sha256={digest},{len(content)}\n")
    return {**contents, record: "".join([*lines, f"{record},,\n"]).encode()}


def wheel_contents(name, version, files=None, requires=(), python=None, tag="py3-none-any"):
    """Return the files of a wheel, as bytes by path.

    Without `files`, it has one package of the same name that knows its `__version__`.
    """
    stem = _stem(name, version)
    files = files or {f"{stem.partition('-')[0]}/__init__.py": f"__version__ = {version!r}\n"}
    fields = [("Metadata-Version", "2.2"), ("Name", name), ("Version", version)]
    fields += [("Requires-Python", python)] if python else []
    fields += [("Requires-Dist", requirement) for requirement in requires]
    extras = {text.split("extra == ")[1].strip("'\"") for text in requires if "extra == " in text}
    fields += [("Provides-Extra", extra) for extra in sorted(extras)]
    contents = {path: textwrap.dedent(text) for path, text in files.items()}
    contents[f"{stem}.dist-info/METADATA"] = "".join(f"{key}: {value}\n" for key, value in fields)
    contents[f"{stem}.dist-info/WHEEL"] = WHEEL.format(tag)
    return _with_record(contents, stem)


def source_tree(name, version, files=None, requires=(), python=None, buildable=True):
    """Return the files of an sdist or a git repository, which builds with no index."""
    stem = _stem(name, version)
    contents = wheel_contents(name, version, files, requires, python)
    first = "pass" if buildable else "raise SystemExit('this release does not build')"
    return {
        "pyproject.toml": PYPROJECT.encode(),
        "backend.py": BACKEND.format(name=f"{stem}-py3-none-any.whl", first=first).encode(),
        "PKG-INFO": contents[f"{stem}.dist-info/METADATA"],
        **{f"contents/{path}": content for path, content in contents.items()},
    }


def zipped(contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in contents.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return buffer.getvalue()


def _tarred(stem, contents):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, content in contents.items():
            member = tarfile.TarInfo(f"{stem}/{path}")
            member.size, member.mtime = len(content), 10**9
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@dataclass
class File:
    """One wheel or sdist on the index."""

    project: str
    version: str
    name: str
    content: bytes = field(repr=False)
    uploaded: str | None = LONG_AGO
    yanked: bool = False
    python: str | None = None
    core: bytes | None = field(default=None, repr=False)

    def __post_init__(self):
        self.sha256 = hashlib.sha256(self.content).hexdigest()

    def describe(self):
        """Return the file's entry on its project's JSON page."""
        day = self.uploaded
        return {
            "filename": self.name,
            "url": f"../../files/{quote(self.name)}",
            "hashes": {"sha256": self.sha256},
            "size": len(self.content),
            **({"upload-time": day if "T" in day else f"{day}T12:00:00Z"} if day else {}),
            "yanked": self.yanked,
            "requires-python": self.python,
            "core-metadata": bool(self.core),
        }


def repack(*names):
    """Return wheels of installed pure-Python packages and of their dependencies."""
    files, waiting = {}, list(names)
    while waiting:
        package = metadata.distribution(waiting.pop())
        name, stem = canonicalize_name(package.name), _stem(package.name, package.version)
        needs = map(Requirement, package.requires or [])
        waiting += [r.name for r in needs if not r.marker or r.marker.evaluate({"extra": ""})]
        contents = {}
        for path in package.files if name not in files else ():
            if path.parts[0].endswith(".dist-info"):
                if path.name in ("METADATA", "entry_points.txt") and len(path.parts) == 2:
                    contents[f"{stem}.dist-info/{path.name}"] = path.read_binary()
            elif path.parts[0] != ".." and path.suffix != ".pyc":
                contents[str(path)] = path.read_binary()
        if contents:
            contents[f"{stem}.dist-info/WHEEL"] = WHEEL.format("py3-none-any")
            wheel = zipped(_with_record(contents, stem))
            core = contents[f"{stem}.dist-info/METADATA"]
            files[name] = File(name, package.version, f"{stem}-py3-none-any.whl", wheel, core=core)
    return list(files.values())


class Index:
    """A running index. Its cache is the folder that uv is to use with it."""

    def __init__(self, cache, files=()):
        self.files = {file.name: file for file in files}
        #: The paths that were asked for.
        self.requests = []
        #: Set it to an HTTP status, and every answer is that.
        self.status = None
        #: The packages whose pages are refused, and the status for a path that it does not have.
        self.forbidden, self.absent = set(), 404
        #: How many seconds a client may keep a package's page.
        self.max_age = 0
        #: Whether its pages state the hashes of the files.
        self.has_hashes = True
        self._cache = cache
        self._login, self._prefix = None, ""
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.index = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def url(self):
        """The index's address, with its login and token if it is protected."""
        login = f"{self._login}@" if self._login else ""
        return f"http://{login}127.0.0.1:{self._server.server_port}{self._prefix}/simple"

    @property
    def env(self):
        """The variables that make uv use this index and no other. None stands for unset."""
        others = {name: None for name in os.environ if name.startswith(("UV_", "PIP_"))}
        return others | {
            "UV_DEFAULT_INDEX": self.url,
            "UV_CACHE_DIR": str(self._cache),
            "UV_NO_CONFIG": "1",
            "UV_HTTP_RETRIES": "0",
            "NO_PROXY": "127.0.0.1",
        }

    def activate(self, monkeypatch):
        """Set the variables of `env` for code that is called in this process."""
        for name, value in self.env.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, value)

    def protect(self, user="ci", password="FAKEPW", token="FAKETOKEN"):
        """Demand a login, and a token in the path. This changes `url` and `env`."""
        self._login, self._prefix = f"{user}:{password}", f"/{token}" if token else ""

    def publish(
        self,
        name,
        version,
        files=None,
        requires=(),
        *,
        yanked=False,
        uploaded="2020-01-01",
        python=None,
        tag="py3-none-any",
        wheel=True,
        sdist=False,
        buildable=True,
    ):
        """Add a release, and return its files.

        `buildable=False` publishes an sdist alone, whose build fails.
        """
        stem = _stem(name, version)
        made = []
        if wheel and buildable:
            contents = wheel_contents(name, version, files, requires, python, tag)
            core = contents[f"{stem}.dist-info/METADATA"]
            made.append((f"{stem}-{tag}.whl", zipped(contents), core))
        if sdist or not made:
            tree = source_tree(name, version, files, requires, python, buildable)
            made.append((f"{stem}.tar.gz", _tarred(stem, tree), None))
        project = canonicalize_name(name)
        for filename, content, core in made:
            facts = uploaded and str(uploaded), yanked, python, core
            self.files[filename] = File(project, version, filename, content, *facts)
        return [self.files[filename] for filename, _, _ in made]

    def delete(self, name, version):
        """Take a release off the index, as happens to old nightlies."""
        kept = (one for one in self.files.values() if (one.project, one.version) != (name, version))
        self.files = {file.name: file for file in kept}

    def mirror(self, *names):
        """Publish pure-Python packages of the running interpreter."""
        self.files.update({file.name: file for file in repack(*names)})

    def stop(self):
        """Close the port, as if the index were down."""
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, authorization):
        """Return the status, the content type and the body for a request."""
        self.requests.append(path)
        if self.status:
            return self.status, "text/plain", b""
        login = self._login and f"Basic {base64.b64encode(self._login.encode()).decode()}"
        if login and authorization != login:
            return 401, "text/plain", b""
        folder, _, name = path.rstrip("/").rpartition("/")
        if name in self.forbidden:
            return 403, "text/plain", b""
        listed = [file for file in list(self.files.values()) if file.project == name]
        if folder == f"{self._prefix}/simple" and listed:
            page = {
                "meta": {"api-version": "1.1"},
                "name": name,
                "versions": sorted({file.version for file in listed}),
                "files": [
                    one.describe() | ({} if self.has_hashes else {"hashes": {}}) for one in listed
                ],
            }
            return 200, "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()
        file = self.files.get(name.removesuffix(".metadata"))
        if folder == f"{self._prefix}/files" and file:
            return 200, "application/octet-stream", file.content if name == file.name else file.core
        return self.absent, "text/plain", b""


class _Server(ThreadingHTTPServer):
    # uv opens many connections at once. One that finds the queue full is retried after a second.
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = unquote(self.path), self.headers["Authorization"]
        status, kind, body = self.server.index.answer(*asked)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        age = self.server.index.max_age if "/simple/" in self.path else 600
        self.send_header("Cache-Control", f"max-age={age}" if age else "no-store")
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):  # A client may want the status alone.
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def wheels_of_pytest(tmp_path_factory):
    wheels = repack("pytest", "pytest-xdist")
    compile_once([wheel.content for wheel in wheels], tmp_path_factory.mktemp("site"))
    return wheels


@pytest.fixture
def make_index(tmp_path, wheels_of_pytest):
    """Give a function that starts an index.

    uv's cache is the test's own, since ports and names recur between tests.
    """
    started = []

    def start(with_pytest=False):
        started.append(Index(tmp_path / "uv-cache", wheels_of_pytest if with_pytest else ()))
        if with_pytest:
            # What pytest needs on older Pythons: enough to resolve for them, not to run.
            for name in ("exceptiongroup", "tomli"):
                started[-1].publish(name, "9.0", uploaded=LONG_AGO)
        return started[-1]

    yield start
    for index in started:
        index.stop()


@pytest.fixture
def index(make_index):
    return make_index(with_pytest=True)
