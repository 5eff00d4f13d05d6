"""Which Python a command uses."""

import re

from harness.base.errors import InputError, MachineError
from harness.config import CONFIG_NAME, Project
from harness.machine.pythons import RUNNING, locate_python


def choose_python(project: Project, wanted: str | None) -> str:
    """The wanted one, else the running one if it is locked, else the newest on this machine."""
    locked = project.config.pythons
    if wanted:
        minor = re.sub(r"^(?:python|py)?(3\.\d+)$", r"\1", wanted)
        if minor not in locked:
            raise InputError(
                f"Python {wanted} is not among the 'pythons' of {CONFIG_NAME}",
                f"use one of: {', '.join(locked)}",
            )
        return minor
    if RUNNING in locked:
        return RUNNING
    newest_first = sorted(locked, key=lambda python: -int(python.partition(".")[2]))
    for python in newest_first:
        if locate_python(python):
            return python
    raise MachineError(
        f"this machine has none of the locked Pythons: {', '.join(locked)}",
        f"run `uv python install {newest_first[0]}` or `pyenv install {newest_first[0]}`",
    )
