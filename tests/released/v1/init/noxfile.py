"""A nox session for each suite of harness.yaml."""

import site
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

HARNESS = "./.ci/gpu_regression_harness-0.1.0-py3-none-any.whl"

# harness is on no index. A nox that was installed without it gets a private copy.
if not find_spec("harness"):
    root = Path(__file__).resolve().parent
    copy = root / ".harness" / f"nox-{zlib.crc32((HARNESS + sys.version).encode()):x}"
    if not (copy / "bin/harness").exists():
        subprocess.run([sys.executable, "-m", "virtualenv", "-q", copy], check=True)
        subprocess.run([copy / "bin/pip", "install", "-q", HARNESS], cwd=root, check=True)
    site.addsitedir(str(next(copy.glob("lib/python*/site-packages"))))

from harness.sessions import register

register(__file__)
