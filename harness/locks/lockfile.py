"""Reading and writing the text of a lock.

A lock is a requirements file that pip and uv can install. Ours start with a header of comments that
records their `Inputs`, and have a `# needs:` comment under each pin that depends on others. Any
other file of pins can be read too, such as the output of `pip freeze`.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import read_text, shown
from harness.locks.pins import Declared, Inputs, Lock, Pin, normalise
from harness.locks.requirements import (
    applies,
    is_index_option,
    logical_lines,
    marker_values,
    name_of,
    parse_requirement,
)

FORMAT = 1
MAX_PINS = 5000

_TITLE = "# Written by `harness lock`. To change it, edit harness.yaml and run that again."
_HEADER = re.compile(r"# ([a-z-]+): (.*)")
#: The fields of `Inputs` that the header has as they are.
_TEXT_FIELDS = (
    "python",
    "platform",
    "resolution",
    "indexes",
    "constraints",
    "overrides",
    "project",
)
_NEEDS = "# needs: "
#: Most lines are as plain as this, and need no full parser.
_PLAIN_PIN = re.compile(r"([A-Za-z0-9][\w.-]*)==(\d+(?:\.\d+)*(?:\.post\d+)?)", re.ASCII)
_HASH = re.compile(r"(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})")
_RESTORE = "restore the file from git, or delete it and run `harness lock`"


def read_lock(path: Path, python: str | None = None) -> Lock:
    """Read a lock from a file. See `parse_lock` for `python`."""
    return parse_lock(read_text(path), shown(path), python)


def parse_lock(text: str, name: str, python: str | None = None) -> Lock:
    """Read a lock from its text. `name` is what errors call it.

    Markers are evaluated for `python`. The default is the lock's own, or else the running one.
    """
    inputs = read_header(text, name)
    running = f"{sys.version_info.major}.{sys.version_info.minor}"
    python = python or (inputs.python if inputs else running)
    markers = (
        marker_values(python, inputs.platform, inputs.patch) if inputs else marker_values(python)
    )
    pins: dict[str, Pin] = {}
    pin = None
    for number, line in logical_lines(text):
        where = f"{name}:{number}"
        if line.startswith(_NEEDS) and pin and inputs:
            pins[pin.name] = replace(pin, needs=tuple(line.removeprefix(_NEEDS).split()))
        elif not line.startswith("#") and (pin := read_pin(line, where, markers)):
            if not pins.setdefault(pin.name, pin).same_release(pin):
                both = f"{pins[pin.name].label} and {pin.label}"
                raise InputError(f"{where}: {pin.name} is pinned twice, to {both}", "remove one")
            if len(pins) > MAX_PINS:
                raise InputError(f"{where}: more than {MAX_PINS:,} pins", "check that it is a lock")
    if not pins:
        raise InputError(f"{name} holds no pins", _RESTORE)
    return Lock(pins, text, inputs)


def read_pin(line: str, where: str, markers: dict[str, str]) -> Pin | None:
    """Return the pin on a line, or None for an option, a local project or a false marker."""
    if is_index_option(line) or re.match(r"(-e|--editable)[ =]*(\.|/|file:)", line):
        return None
    text, *given = (part.strip(" \t=") for part in line.split("--hash"))
    hashes = tuple(sorted({one.lower() for one in given}))
    for one in hashes:
        if not _HASH.fullmatch(one):
            raise InputError(f"{where}: {one[:80]!r} is not a SHA-2 hash", _RESTORE)
    if plain := _PLAIN_PIN.fullmatch(text):
        return Pin(normalise(plain[1]), plain[2], None, hashes)
    requirement = parse_requirement(text if given else line, where)
    if not applies(requirement, markers):
        return None
    name = name_of(requirement)
    if requirement.url:
        return Pin(name, None, requirement.url, hashes)
    exact = [one.version for one in requirement.specifier if one.operator in ("==", "===")]
    if len(exact) != 1 or exact[0].endswith("*"):
        raise InputError(f"{where}: {text} is not pinned to one version", f"write {name}==VERSION")
    return Pin(name, exact[0], None, hashes)


def read_header(text: str, name: str) -> Inputs | None:
    """Return the inputs that a lock's header records, or None if it has no header of ours."""
    fields: dict[str, list[str]] = {}
    for line in text.removeprefix("\ufeff").split("\n"):
        if match := _HEADER.fullmatch(line.strip()):
            fields.setdefault(match[1], []).append(match[2])
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    first = {key: values[0] for key, values in fields.items()}
    if not {"format", "python", "platform"} <= first.keys():
        return None
    if first["format"] != str(FORMAT):
        message = f"{name} has lock format {first['format']}, and this harness reads {FORMAT}"
        raise InputError(message, "upgrade harness")
    if not re.fullmatch(r"[0-9]{1,2}", patch := first.get("patch", "0")):
        raise InputError(f"{name}: {patch[:20]!r} is no patch release of Python", _RESTORE)
    declared = Declared(
        tuple(first.get("declared-by", "").split()),
        tuple(sorted(fields.get("declares", ()))),
        tuple(fields.get("declared-in", ())),
        first.get("declared-digest", ""),
    )
    return Inputs(
        requires=tuple(sorted(fields.get("requires", ()))),
        declared=declared if declared.names else None,
        floors=tuple(fields.get("floor", ())),
        patch=int(patch),
        **{key: first.get(key, "") for key in _TEXT_FIELDS},
    )


def make_lock(pins: Iterable[Pin], inputs: Inputs | None = None) -> Lock:
    """Return a lock of these pins, with its text.

    The text is made from the arguments alone, so nothing of the machine can get into it.
    """
    ordered = sorted(pins, key=lambda pin: pin.name)
    lines = [*_header(inputs), ""] if inputs else []
    for pin in ordered:
        lines.append(" \\\n    --hash=".join([pin.requirement, *pin.hashes]))
        if pin.needs:
            lines.append(f"    {_NEEDS}{' '.join(pin.needs)}")
    return Lock({pin.name: pin for pin in ordered}, "\n".join([*lines, ""]), inputs)


def _header(inputs: Inputs) -> list[str]:
    fields = [
        ("format", FORMAT),
        *((key, getattr(inputs, key)) for key in _TEXT_FIELDS),
        ("patch", inputs.patch),
        *(("requires", requirement) for requirement in inputs.requires),
        *(("floor", pin) for pin in inputs.floors),
    ]
    if declared := inputs.declared:
        fields.append(("declared-by", " ".join(declared.names)))
        fields += [("declares", requirement) for requirement in declared.requires]
        fields += [("declared-in", file) for file in declared.files]
        fields.append(("declared-digest", declared.digest))
    return [_TITLE, *(f"# {key}: {value}" for key, value in fields if value)]
