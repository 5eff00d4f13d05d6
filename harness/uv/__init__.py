"""The only caller of uv, and the only reader of its errors.

- `operations.py` has one function for each thing that we ask of uv, with its flags.
- `command.py` starts uv, and decides which of the user's variables reach it.
- `errors.py` turns uv's wording into typed errors. When a new uv words one differently, change it.
- `indexes.py` works out where packages come from.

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
from harness.uv.indexes import Indexes, suite_indexes
from harness.uv.operations import (
    Link,
    Platform,
    ResolveRequest,
    build_wheel,
    compile_requirements,
    create_venv,
    find_links,
    install_pins,
    install_project,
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
    "ResolveRequest",
    "WheelMissing",
    "build_wheel",
    "compile_requirements",
    "create_venv",
    "find_links",
    "install_pins",
    "install_project",
    "scratch",
    "suite_indexes",
    "uninstall",
]
