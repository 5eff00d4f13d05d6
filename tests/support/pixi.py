"""A pixi workspace, and a conda channel on loopback whose packages are built on the spot.

    workspace.channel.publish("alpha", "1.0", files={"site-packages/alpha.py": "x = 1"})
    workspace.declare(alpha="==1.0")

The channel starts out with `python`, which links to the running interpreter, and with `pytest` and
`pytest-xdist`, which are repacked from it.
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from harness.config.pixi import this_subdir
from tests.support.index import PYPROJECT, repack
from tests.support.project import PYTHON, Sandbox

VERSION = ".".join(map(str, sys.version_info[:3]))
SITE = f"lib/python{PYTHON}/site-packages"

# A build backend with no needs of its own, for the module `src/sample.py`.
BACKEND = """
import pathlib, zipfile

def build(folder, files):
    files["sample-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: sample\\nVersion: 1\\n"
    files["sample-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n"
    files["sample-1.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in files)
    with zipfile.ZipFile(pathlib.Path(folder, "sample-1-py3-none-any.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "sample-1-py3-none-any.whl"

def build_wheel(folder, config_settings=None, metadata_directory=None):
    return build(folder, {"sample.py": pathlib.Path("src/sample.py").read_text()})

def build_editable(folder, config_settings=None, metadata_directory=None):
    return build(folder, {"sample.pth": str(pathlib.Path("src").absolute())})
"""


def _archive(record, files):
    """Return a conda package. A file is a text, some bytes, or a `Path` for a link."""
    files = {name: one.encode() if isinstance(one, str) else one for name, one in files.items()}
    paths = [
        {"_path": name, "path_type": "softlink"}
        if isinstance(one, Path)
        else {
            "_path": name,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(one).hexdigest(),
            "size_in_bytes": len(one),
        }
        for name, one in files.items()
    ]
    files["info/index.json"] = json.dumps(record).encode()
    files["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1}).encode()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2", compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.mode, member.mtime = 0o755, 10**9
            if isinstance(content, Path):
                member.type, member.linkname = tarfile.SYMTYPE, str(content)
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _package(name, version, files, build="0", depends=()):
    """Return the file name, the record and the contents of a package."""
    record = {"name": name, "version": version, "build": build, "build_number": 0}
    record |= {"depends": list(depends), "subdir": this_subdir()}
    content = _archive(record, files)
    record |= {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
    return f"{name}-{version}-{build}.tar.bz2", record, content


def _unpacked(wheels):
    files = {}
    for wheel in wheels:
        with zipfile.ZipFile(io.BytesIO(wheel.content)) as archive:
            files |= {f"{SITE}/{name}": archive.read(name) for name in archive.namelist()}
    return files


@cache
def _basics():
    """Return the packages that every channel starts with."""
    python = Path(sys.executable).resolve()
    interpreter = {
        **{f"bin/{name}": python for name in ("python", "python3", f"python{PYTHON}")},
        "pyvenv.cfg": f"home = {python.parent}\ninclude-system-site-packages = false\n",
        f"{SITE}/README.txt": "Packages go here.",
    }
    own = _unpacked(repack("pytest"))
    xdist = {
        path: one for path, one in _unpacked(repack("pytest-xdist")).items() if path not in own
    }
    return [
        _package("python", VERSION, interpreter, "0_cpython"),
        _package("pytest", pytest.__version__, own, depends=["python"]),
        _package("pytest-xdist", "3.0", xdist, depends=["pytest"]),
    ]


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.server.status:
            self.send_error(self.server.status)
        else:
            super().do_GET()

    def translate_path(self, path):
        return super().translate_path("/" + "/".join(path.split("/")[-2:]))

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def send_header(self, keyword, value):
        if keyword != "Last-Modified":  # Two releases may be published within one second.
            super().send_header(keyword, value)

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    #: Set it to an HTTP status, and every answer is that.
    status = None

    def handle_error(self, request, client_address):
        """Say nothing when pixi hangs up, as it does on the other downloads once one fails."""


class Channel:
    """A running channel. It answers under any path, such as one with a token in it."""

    def __init__(self, folder):
        self.folder, self._records = folder, {}
        for subdir in ("noarch", this_subdir()):
            (folder / subdir).mkdir(parents=True)
            (folder / subdir / "repodata.json").write_text('{"packages": {}}')
        for package in _basics():
            self._add(*package)
        self.server = _Server(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server.server_port}/channel"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name, version, files=None, build="0", depends=()):
        """Add a package. The path of a file may start with `site-packages/`."""
        files = files or {f"share/{name}": f"{version} {build}"}
        files = {path.replace("site-packages", SITE): one for path, one in files.items()}
        self._add(*_package(name, version, files, build, depends))

    def _add(self, filename, record, content):
        self._records[filename] = record
        (self.folder / this_subdir() / filename).write_bytes(content)
        repodata = json.dumps({"packages": self._records})
        (self.folder / this_subdir() / "repodata.json").write_text(repodata)

    def stop(self):
        """Close the port, as if the channel were down."""
        self.server.shutdown()
        self.server.server_close()


class Workspace(Sandbox):
    """A project whose suite `conda` runs in the pixi environment `tests`."""

    def __init__(self, root, channel):
        super().__init__(root)
        self.channel = channel
        self.cache = root.parent / "pixi-cache"
        self.env = {name: None for name in os.environ if name.startswith(("PIXI_", "CONDA_"))}
        self.env |= {"PIXI_CACHE_DIR": self.cache, "PIXI_HOME": root.parent / "pixi-home"}
        self.env |= {"NO_PROXY": "127.0.0.1"}
        self.configure(suites={"conda": {"paths": ["tests"], "pixi": "tests"}})
        self.write(".gitignore", "__pycache__\n")

    def declare(self, more="", lock=True, **dependencies):
        """Write the manifest with these conda packages and `more` TOML, and lock it.

        Python and pytest are among the packages, unless they are given as None.
        """
        wanted = {"python": "*", "pytest": "*"} | dependencies
        lines = [
            "[workspace]",
            'name = "sample"',
            f'channels = ["{self.channel.url}"]',
            f'platforms = ["{this_subdir()}"]',
            f'conda-pypi-map = {{"{self.channel.url}" = "names.json"}}',
            "[environments]",
            'tests = ["tests"]',
            "[feature.tests.dependencies]",
            *(f'{name.replace("_", "-")} = "{spec}"' for name, spec in wanted.items() if spec),
        ]
        self.write("names.json", "{}")
        self.write("pixi.toml", "\n".join([*lines, more]))
        if lock:
            self.pixi("lock")

    def as_package(self, index, editable, path="."):
        """Make the project a package, and return the TOML that installs it and uses an index."""
        self.write("pyproject.toml", f'{PYPROJECT}[project]\nname = "sample"\nversion = "1"\n')
        self.write("backend.py", BACKEND)
        self.write("src/sample.py", "VALUE = 1\n")
        return (
            f'[pypi-options]\nindex-url = "{index.url}"\n[feature.tests.pypi-dependencies]\n'
            f'sample = {{path = "{path}", editable = {str(editable).lower()}}}\n'
        )

    def pixi(self, *args):
        """Run pixi itself, which must succeed."""
        command, env = ["pixi", *args], self.environ()
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, suite="conda", *args, locked=True, **options):
        return super().run(suite, *args, locked=locked, **options)


def write_lock(project, format=7, **environments):
    """Write a `pixi.lock` without pixi. An environment has conda files by platform, or a list."""
    lock = {"version": format, "environments": {}, "packages": []}
    for name, platforms in environments.items():
        platforms = platforms if isinstance(platforms, dict) else {this_subdir(): platforms}
        packages = {
            place: [{"conda": f"https://example.invalid/{place}/{one}.conda"} for one in files]
            for place, files in platforms.items()
        }
        lock["environments"][name] = {"packages": packages}
        lock["packages"] += [{**one, "sha256": "ab"} for each in packages.values() for one in each]
    project.write("pixi.lock", yaml.safe_dump(lock))


@pytest.fixture
def workspace(tmp_path):
    if not shutil.which("pixi"):
        pytest.skip("pixi is not on PATH")
    channel = Channel(tmp_path / "channel")
    yield Workspace(tmp_path / "project", channel)
    channel.stop()
