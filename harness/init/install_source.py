"""Where other machines install the harness from, since it is on no index."""

import base64
import hashlib
import io
import json
import re
import zipfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import harness
from harness.base.errors import InputError

DISTRIBUTION = "gpu-regression-harness"
_STEM = f"{DISTRIBUTION.replace('-', '_')}-{harness.__version__}"
#: The folder is hidden, since setuptools would take a folder like `vendor` for a package.
WHEEL_PATH = f".ci/{_STEM}-py3-none-any.whl"


@dataclass(frozen=True)
class InstallSource:
    """A place to install the harness from."""

    #: What to hand to pip or uv in the project's root.
    install: str
    #: The wheel to commit at `WHEEL_PATH`, if that is the source.
    wheel: bytes | None = None


def find_install_source(*, as_wheel: bool = False) -> InstallSource:
    """Return the public repository and commit that the harness was installed from.

    If there is none, or with `as_wheel`, return a wheel of the running harness to commit.
    """
    try:
        installed = metadata.distribution(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        fix = "install it with `pip install PATH-OF-ITS-CHECKOUT`"
        raise InputError(
            "harness runs without being installed, so it can't copy itself", fix
        ) from None
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    vcs, url = origin.get("vcs_info", {}), origin.get("url", "")
    # A runner has neither this machine's files nor its user's SSH key.
    reachable = re.match(r"https://(?!localhost\b|127\.)[^/@]+/", url)
    if vcs.get("vcs") == "git" and reachable and not as_wheel and "subdirectory" not in origin:
        return InstallSource(f"git+{url}@{vcs['commit_id']}")
    return InstallSource(f"./{WHEEL_PATH}", _pack_wheel(installed))


def _pack_wheel(installed: metadata.Distribution) -> bytes:
    """Return a wheel of the running harness.

    The same code gives the same bytes, however it was installed.
    """
    package, info = Path(harness.__file__).parent, f"{_STEM}.dist-info"
    files = {
        f"harness/{path.relative_to(package).as_posix()}": path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name in ("METADATA", "entry_points.txt"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: harness\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
