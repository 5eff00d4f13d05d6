"""Spares each test's new environments the half second that it takes to compile pytest."""

import io
import sys
import zipfile
from importlib.util import MAGIC_NUMBER

from harness.envs import bytecode, packages

#: The header of bytecode that is checked by the hash of its source (PEP 552), with a wrong hash.
#: Python replaces such a file on import, with one that is checked in the same way.
_CHECKED_BY_HASH = MAGIC_NUMBER + (0b11).to_bytes(4, "little") + bytes(8)


def compile_once(wheels, site):
    """Make the harness's store of bytecode serve every later installation of these wheels.

    Python would check that bytecode by the time at which its source was written. That time is new
    in each test, since each has a cache of uv to itself. `site` is an empty folder to work in.
    """
    for wheel in wheels:
        with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
            archive.extractall(site)
    bytecode.link_packages(site, bytecode.content_keys(packages.scan([site]).values()))
    mirror = bytecode.prefix() / site.relative_to(site.anchor)
    for source in site.glob("*/**/*.py"):
        compiled = mirror / source.relative_to(site)
        compiled.parent.mkdir(parents=True, exist_ok=True)
        compiled.with_suffix(f".{sys.implementation.cache_tag}.pyc").write_bytes(_CHECKED_BY_HASH)
