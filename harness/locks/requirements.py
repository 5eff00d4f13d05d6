"""The one reader of requirements: single lines, and a package's `Requires-Dist`.

`packaging` is slow to import, so it is imported where it is used, and a warm run does without.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from harness.base.errors import InputError
from harness.config.suite import DEFAULT_PLATFORM
from harness.locks.pins import Pin, normalise, split_git_url
from harness.model import minor

if TYPE_CHECKING:
    from packaging.requirements import Requirement

MAX_REQUIREMENT_LENGTH = 4000
#: For the module of each GPU library, a pattern of the packages that provide it.
GPU_LIBRARIES = {"cupy": r"cupy(-cuda\w+)?", "torch": r"torch", "jax": r"jax(-cuda.*)?"}
#: This stands for the last patch release of a Python, which is not known yet.
LAST_PATCH = 99

_COMMENT = re.compile(r"(^|\s)#.*")
_INDEX_OPTION = re.compile(
    r"-[if]|--(index-url|extra-index-url|no-index|find-links|trusted-host|pre|prefer-binary"
    r"|only-binary|no-binary|require-hashes|use-feature)\b"
)


def parse_requirement(text: str, where: str) -> Requirement:
    """Parse one requirement. If it is none, raise an error that starts with `where`."""
    from packaging.requirements import InvalidRequirement, Requirement

    # This is pip's older spelling of a git requirement. `pip freeze` writes it for editables.
    if egg := re.fullmatch(r"(?:(?:-e|--editable)[ =]*)?(git\+[^#\s]+)#(\S*\begg=\S+)", text):
        pairs = (part.partition("=") for part in egg[2].split("&"))
        fields = {key: value for key, _, value in pairs}
        folder = f"#subdirectory={fields['subdirectory']}" if "subdirectory" in fields else ""
        text = f"{fields.get('egg')} @ {egg[1]}{folder}"
    if text.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        raise InputError(f"{where}: a merge conflict", "keep either side, then run `harness lock`")
    try:
        if len(text) <= MAX_REQUIREMENT_LENGTH:
            return Requirement(text)
    except (InvalidRequirement, RecursionError):
        pass
    raise InputError(
        f"{where}: {text[:60]!r} is not a requirement",
        "write it like name==1.0 or name @ git+https://host/repo@COMMIT",
    )


def name_of(requirement: str | Requirement) -> str:
    """Return the normalised name of the package that a valid requirement asks for."""
    from packaging.requirements import Requirement

    parsed = Requirement(requirement) if isinstance(requirement, str) else requirement
    return normalise(parsed.name)


def canonical_text(requirement: Requirement) -> str:
    """Return a requirement without its marker, spelled alike for all that mean the same."""
    extras = ",".join(sorted(map(normalise, requirement.extras)))
    name = name_of(requirement) + (f"[{extras}]" if extras else "")
    return f"{name} @ {requirement.url}" if requirement.url else f"{name}{requirement.specifier}"


def satisfies(pin: Pin, requirement: Requirement) -> bool:
    """Say whether a pin meets a requirement, as far as that can be told without the network.

    A URL pin meets any bounds, since its version is not known. Any commit meets a requirement on a
    git branch or tag.
    """
    if not requirement.url:
        return not pin.version or allows_version(requirement, pin.version)
    if not requirement.url.startswith("git+"):
        return pin.url is not None
    ref = split_git_url(requirement.url)[1]
    return pin.commit is not None and (len(ref) != len(pin.commit) or ref.lower() == pin.commit)


def allows_version(requirement: Requirement, version: str) -> bool:
    """Say whether a version is within a requirement's bounds. A pre-release may be too."""
    from packaging.version import InvalidVersion

    try:
        return requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def applies(requirement: Requirement, markers: dict[str, str]) -> bool:
    """Say whether a requirement is in force, given the values of `marker_values`."""
    try:
        return not requirement.marker or requirement.marker.evaluate(markers)
    except (ValueError, KeyError) as error:
        message = f"the marker of '{requirement}' can't be evaluated: {error}"
        raise InputError(message, "correct the marker") from None


def marker_values(python: str, platform: str = DEFAULT_PLATFORM, patch: int = 0) -> dict[str, str]:
    """Return the values that environment markers see for a lock, on whatever machine."""
    arch, mac = platform.partition("-")[0], "darwin" in platform
    python = minor(python)
    return {
        "implementation_name": "cpython",
        "implementation_version": f"{python}.{patch}",
        "os_name": "posix",
        "platform_machine": "arm64" if mac and arch == "aarch64" else arch,
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": "Darwin" if mac else "Linux",
        "platform_version": "",
        "python_full_version": f"{python}.{patch}",
        "python_version": python,
        "sys_platform": "darwin" if mac else "linux",
        "extra": "",
    }


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line of a requirements file that is not blank, after the number it starts at.

    Continued lines are joined, and trailing comments are cut. A line that is only a comment is
    kept.
    """
    parts: list[str] = []
    for number, line in enumerate([*text.removeprefix("\ufeff").split("\n"), ""], 1):
        line = line.strip()
        if line.startswith("#") and not parts:
            yield number, line
            continue
        if "#" in line:
            line = _COMMENT.sub("", line).rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := " ".join(parts).strip():
                yield number - len(parts) + 1, joined
            parts = []


def is_index_option(line: str) -> bool:
    """Say whether a line is one of pip's options for where or how to find packages."""
    return bool(_INDEX_OPTION.match(line))


class Declaration(Struct, frozen=True):
    """What a release says of itself in its METADATA file: its version, and what it requires."""

    version: str
    requires: tuple[Requirement, ...]
    #: Whether all of it could be read. Old releases have spellings that only uv can mend.
    is_complete: bool
    name: str = ""
    #: The normalised names of its extras.
    extras: tuple[str, ...] = ()

    @classmethod
    def read(cls, metadata: str) -> Declaration:
        """Read the text of a METADATA file."""
        from email.parser import HeaderParser

        from packaging.requirements import InvalidRequirement, Requirement

        fields = HeaderParser().parsestr(metadata.partition("\n\n")[0])
        lines, requires = fields.get_all("Requires-Dist", []), []
        for line in lines:
            with contextlib.suppress(InvalidRequirement):
                requires.append(Requirement(str(line).strip()))
        version = str(fields["Version"] or "")
        is_complete = bool(version) and len(requires) == len(lines)
        extras = tuple(normalise(str(one).strip()) for one in fields.get_all("Provides-Extra", []))
        return cls(version, tuple(requires), is_complete, normalise(fields["Name"] or ""), extras)
