"""The only caller of uv, and the only reader of its errors.

- `operations.py` has one function for each thing that we ask of uv, with its flags.
- `command.py` starts uv, and decides which of the user's variables reach it.
- `errors.py` turns uv's wording into typed errors. When a new uv words one differently, change it.
- `indexes.py` works out where packages come from, by uv's variables and `uv.toml`, and how to log
  in there.
- `logins.py` notices an index that refuses the login, where uv would pass over it.
- `backend.py` asks a project's build backend for its metadata.

A failure is either a `Refusal`, which says something about the packages, or a `MachineError`,
which says nothing about them. Wording that we don't know is a `MachineError`, so that no release
is ever blamed for it. An index's address may hold a secret, so it travels in variables and never
in an argument, a file or a message.
"""

from harness.uv.command import scratch
from harness.uv.errors import (
    ConflictingUrls,
    GitFailed,
    HashMismatch,
    PackageFailed,
    Refusal,
    WheelMissing,
)
from harness.uv.indexes import Indexes, folder_only, suite_indexes
from harness.uv.operations import (
    Link,
    Platform,
    Resolution,
    ResolveRequest,
    build_wheel,
    compile_requirements,
    create_venv,
    export_lock,
    install_pins,
    install_project,
    list_files,
    uninstall,
)

__all__ = [
    "ConflictingUrls",
    "GitFailed",
    "HashMismatch",
    "Indexes",
    "Link",
    "PackageFailed",
    "Platform",
    "Refusal",
    "Resolution",
    "ResolveRequest",
    "WheelMissing",
    "build_wheel",
    "compile_requirements",
    "create_venv",
    "export_lock",
    "folder_only",
    "install_pins",
    "install_project",
    "list_files",
    "scratch",
    "suite_indexes",
    "uninstall",
]
