"""Installing pins, each from a file that has one of the lock's hashes."""

import re
from collections.abc import Collection
from pathlib import Path

from harness import uv
from harness.base.errors import InputError
from harness.locks import Pin, Uninstallable


def install(
    python: Path, pins: Collection[Pin], indexes: uv.Indexes, lock_name: str, copy: bool = False
) -> None:
    """Install pins from their wheels, and build only those that turn out to have none.

    Left to itself, uv would also build a pin whose wheel has the wrong hash. With `copy`, the
    environment shares no file with any other, so that it is safe to edit.
    """
    from_source = {pin.name for pin in pins if pin.url and not _is_wheel(pin.url)}
    lines = [" --hash=".join([pin.requirement, *pin.hashes]) for pin in pins]
    while True:
        try:
            return uv.install_pins(python, lines, indexes, from_source=from_source, copy=copy)
        except uv.Refusal as refusal:
            if not isinstance(refusal, uv.WheelMissing) or refusal.packages <= from_source:
                raise install_error(refusal, pins, lock_name) from None
            from_source |= refusal.packages


def exact_line(pin: Pin) -> str:
    """Return a pin's line with its hashes. It uses `===`, since `==3.1` also matches 3.1+cpu."""
    text = pin.requirement if pin.url else f"{pin.name}==={pin.version}"
    return " --hash=".join([text, *pin.hashes])


def install_error(refusal: uv.Refusal, pins: Collection[Pin], lock_name: str) -> InputError:
    """Return the error to show for a pin that uv refused to install."""
    pin = next((pin for pin in pins if pin.name == refusal.package), None)
    what = f"{pin.name} {pin.label}" if pin else "a pin"
    if isinstance(refusal, uv.HashMismatch):
        return InputError(
            f"{lock_name}: the file of {what} has the hash {refusal.computed}, "
            "which is not in the lock, so it was refused",
            "if the lock was edited, restore it from git; if not, distrust the file's source",
        )
    cause = f"{what} can't be installed: {refusal}"
    return Uninstallable(
        f"{lock_name}: {cause}",
        f"require a release that has a wheel for this Python and machine, or `harness lock "
        f"--upgrade{f' {pin.name}' if pin else ''}`",
        cause=cause,
        package=pin.name if pin else "",
        refusal=refusal,
    )


def _is_wheel(url: str) -> bool:
    return re.split(r"[?#]", url)[0].endswith(".whl")
