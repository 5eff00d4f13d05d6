"""Starting uv, with only the settings that can't change what is resolved or installed."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.base import process
from harness.base.errors import MachineError
from harness.base.git import REPOSITORY_VARIABLES
from harness.base.redact import Redactor
from harness.uv.errors import read_error
from harness.uv.indexes import Indexes

#: The user's variables that reach uv. Its others could change what is resolved or installed, or
#: where.
_HONOURED = re.compile(
    r"UV_(CACHE_DIR|NO_CACHE|CONFIG_FILE|NO_CONFIG|NO_SYSTEM_CONFIG|OFFLINE|LINK_MODE|NATIVE_TLS"
    r"|SYSTEM_CERTS|INSECURE_HOST|KEYRING_PROVIDER|CREDENTIALS_DIR|GIT_LFS|LOCK_TIMEOUT"
    r"|HTTP_\w+|REQUEST_TIMEOUT|CONCURRENT_\w+|INDEX_\w+_(USERNAME|PASSWORD))"
)
#: These hold paths, which are made absolute since uv runs in another folder.
_PATHS = ("UV_CACHE_DIR", "UV_CONFIG_FILE", "UV_CREDENTIALS_DIR", "SSL_CERT_FILE", "NETRC")
#: These would point uv or a build at the user's own packages, or add to what uv prints.
_LEAKY = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "RUST_LOG")
#: No build gets these. uv runs git for git pins, and so does a build that takes a tag's version.
FOREIGN_VARIABLES = (*_LEAKY, *REPOSITORY_VARIABLES)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Make a temporary folder to run uv in, where no project's `[tool.uv]` has a say."""
    with tempfile.TemporaryDirectory(prefix="harness-") as name:
        Path(name, "uv.toml").touch()
        yield Path(name)


def run_uv(
    args: Sequence[str | Path],
    folder: Path,
    indexes: Indexes | None = None,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run uv in `folder`, and return its output.

    Raises a `Refusal` if what was asked for can't be had, and a `MachineError` for any failure
    that says nothing about the packages.
    """
    indexes = indexes or Indexes()
    given = {name: str(Path(os.environ[name]).absolute()) for name in _PATHS if os.getenv(name)}
    given |= {**(variables or {}), **indexes.variables, "UV_NO_WRAP": "1"}
    given |= {"UV_PYTHON_DOWNLOADS": "never", "GIT_TERMINAL_PROMPT": "0"}
    ignored = [
        name for name in os.environ if name.startswith("UV_") and not _HONOURED.fullmatch(name)
    ]
    flags = ["--color=never", "--no-progress", *(["--no-index"] if indexes.no_index else [])]
    unset = [*ignored, *FOREIGN_VARIABLES]
    finished = process.run([_program(), *args, *flags], cwd=folder, env=given, unset=unset)
    if finished.code:
        secrets = {f"SECRET_{number}": value for number, value in enumerate(indexes.secrets)}
        text = Redactor({**os.environ, **given, **secrets})(finished.stderr)
        raise read_error(text.replace(f"{folder}/", ""), finished.code)
    return finished.stdout


def _program() -> str:
    from uv import find_uv_bin

    try:
        return find_uv_bin()
    except FileNotFoundError:
        if found := shutil.which("uv"):
            return found
        raise MachineError("uv's program is missing", "install harness again") from None
