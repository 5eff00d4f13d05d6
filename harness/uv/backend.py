"""Asking a project's build backend for its metadata, without building the project.

uv would answer from a cache that looks at a few well-known files only, and it tells which releases
it chose but not what was asked for. So the backend is called directly, in an environment that uv
makes. An audit hook in that environment records which files the backend's Pythons open.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyproject_hooks import BackendUnavailable, BuildBackendHookCaller, HookMissing

from harness.base import process
from harness.base.redact import Redactor
from harness.base.text import excerpt
from harness.uv.command import FOREIGN_VARIABLES, scratch
from harness.uv.errors import PackageFailed
from harness.uv.indexes import Indexes
from harness.uv.operations import create_venv, install_requirements

_DEFAULT_BACKEND = "setuptools.build_meta:__legacy__"
#: This runs at the start of every Python of the build, from 3.9 on.
_AUDIT_HOOK = """\
import os, sys

log = os.open({log!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def record(event, args):
    if event == "open" and not isinstance(args[0], int):
        mode = b"w" if args[2] & (os.O_WRONLY | os.O_RDWR) else b"r"
        try:
            os.write(log, mode + os.fsencode(os.path.abspath(args[0])) + b"\\0")
        except OSError:
            pass


sys.addaudithook(record)
"""


@dataclass(frozen=True)
class BackendAnswer:
    """What a build backend said of a project, and what it read in order to say it."""

    #: The text of the METADATA file that a wheel would have.
    metadata: str
    #: The real paths of the files that it opened, less those that it wrote.
    read: frozenset[Path]


def ask_backend(
    source: Path,
    build_system: Mapping[str, Any],
    requires: Sequence[str],
    interpreter: Path,
    indexes: Indexes,
    variables: Mapping[str, str],
) -> BackendAnswer:
    """Return the metadata of the project in `source`. Raise a `Refusal` if its build fails.

    `build_system` is that table of its `pyproject.toml`, and `requires` is what its build needs.
    """
    with scratch() as folder:
        python, log = folder / "env/bin/python", folder / "opened"
        create_venv(interpreter, folder / "env")
        for site in (folder / "env").glob("lib/python*/site-packages"):
            (site / "_harness_audit.py").write_text(_AUDIT_HOOK.format(log=str(log)))
            (site / "_harness_audit.pth").write_text("import _harness_audit\n")
        # Bytecode beside the sources would hide which of them the backend imports.
        own = {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), **variables}
        own["PATH"] = os.pathsep.join([str(python.parent), os.environ.get("PATH", os.defpath)])

        def call(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            given = {**own, **(extra_environ or {})}
            done = process.run(cmd, cwd=source, env=given, unset=FOREIGN_VARIABLES)
            if done.code:
                output = Redactor({**os.environ, **given})(done.stdout + done.stderr)
                raise PackageFailed(excerpt(output.strip(), 0, 2000))

        try:
            name = str(build_system.get("build-backend", _DEFAULT_BACKEND))
            path = build_system.get("backend-path")
            backend = BuildBackendHookCaller(str(source), name, path, call, str(python))
            install_requirements(python, requires, indexes)
            install_requirements(python, backend.get_requires_for_build_wheel(), indexes)
            (folder / "out").mkdir()
            info = folder / "out" / backend.prepare_metadata_for_build_wheel(str(folder / "out"))
            metadata = (info / "METADATA").read_text(errors="replace")
        except (BackendUnavailable, HookMissing, ValueError, TypeError, FileNotFoundError) as error:
            raise PackageFailed(f"its build backend can't be used: {error}") from None
        return BackendAnswer(metadata, _only_read(log.read_bytes()))


def _only_read(log: bytes) -> frozenset[Path]:
    """Return the files that the audit hook's log shows as read, and never as written."""
    opened: dict[bytes, set[Path]] = {b"r": set(), b"w": set()}
    for entry in set(filter(None, log.split(b"\0"))):
        opened[entry[:1]].add(Path(os.path.realpath(os.fsdecode(entry[1:]))))
    return frozenset(opened[b"r"] - opened[b"w"])
