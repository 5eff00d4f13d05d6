"""The file that gives a project its nox sessions."""

import json

NOXFILE = "noxfile.py"
#: The file for our sessions, if the project has a noxfile already. It can't be a module's name, or
#: setuptools would take it for one of the project's modules.
OWN_NOXFILE = "noxfile-harness.py"

_TEXT = '''\
"""A nox session for each suite of harness.yaml."""

import site
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

HARNESS = {source}

# harness is on no index. A nox that was installed without it gets a private copy.
if not find_spec("harness"):
    root = Path(__file__).resolve().parent
    copy = root / ".harness" / f"nox-{{zlib.crc32((HARNESS + sys.version).encode()):x}}"
    if not (copy / "bin/harness").exists():
        subprocess.run([sys.executable, "-m", "virtualenv", "-q", copy], check=True)
        subprocess.run([copy / "bin/pip", "install", "-q", HARNESS], cwd=root, check=True)
    site.addsitedir(str(next(copy.glob("lib/python*/site-packages"))))

from harness.sessions import register

register(__file__)
'''


def noxfile_text(source: str) -> str:
    """Return the file's text. `source` is where it installs the harness from."""
    return _TEXT.format(source=json.dumps(source))
