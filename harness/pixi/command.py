"""Starting pixi, with only the settings that can't change what is installed, or where."""

import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.base import process
from harness.base.errors import InputError, MachineError
from harness.base.git import REPOSITORY_VARIABLES
from harness.pixi import errors

#: The variables of an environment that the user has activated, and the user's own packages.
_OUTER = re.compile(
    r"PIXI_(PROJECT_\w+|ENVIRONMENT_\w+|IN_SHELL|PROMPT)|PYTHONPATH|PYTHONHOME|VIRTUAL_ENV"
    r"|CONDA_(PREFIX(_\d+)?|SHLVL|DEFAULT_ENV|ENV_SHLVL_\w+)"
)
#: These would turn the check of the lock or the install off, or change what pixi prints.
_IGNORED = ("PIXI_FROZEN", "PIXI_LOCKED", "PIXI_NO_INSTALL", "PIXI_OVERRIDE_PLATFORM", "RUST_LOG")
#: These hold paths, which are made absolute since pixi runs in the project's folder.
_PATHS = ("PIXI_HOME", "PIXI_CACHE_DIR", "RATTLER_CACHE_DIR", "RATTLER_AUTH_FILE", "SSL_CERT_FILE")


@dataclass(frozen=True)
class Activation:
    """What activating an environment does to this process's variables."""

    #: The folder that the environment is installed in.
    prefix: Path
    #: The variables that are set, by pixi, the manifest, and the scripts of both it and packages.
    variables: dict[str, str]
    #: The variables to remove first, since they belong to the user's own environment.
    unset: tuple[str, ...]
    warnings: tuple[str, ...]


class _Hook(msgspec.Struct):
    environment_variables: dict[str, str]


def check(root: Path, environment: str) -> None:
    """Raise an `InputError` if `pixi.lock` does not fit its manifest. Nothing is installed."""
    _call(root, environment, "shell-hook", "--locked", "--no-install", "--shell=bash")


def install(root: Path, environment: str) -> None:
    """Check as `check` does, and then make the environment hold what the lock says."""
    _call(root, environment, "install", "--locked")


def rebuild(root: Path, environment: str, packages: Collection[str]) -> None:
    """Build and install some packages anew, whatever pixi's cache holds of them."""
    _call(root, environment, "reinstall", "--locked", *packages)


def activate(root: Path, environment: str) -> Activation:
    """Run the activation scripts of an installed environment, and return what they do."""
    done = _call(root, environment, "shell-hook", "--frozen", "--no-install", "--json")
    try:
        variables = msgspec.json.decode(done.stdout, type=_Hook).environment_variables
        prefix = Path(variables["CONDA_PREFIX"])
    except (msgspec.DecodeError, KeyError):
        message = f"pixi did not say how to activate the environment '{environment}'"
        raise MachineError(message, "update pixi") from None
    return Activation(prefix, variables, _outer_variables(), errors.missing_scripts(done.stderr))


def _call(root: Path, environment: str, command: str, *args: str) -> process.Finished:
    """Run a command on one environment, and raise an error whose type says who is at fault."""
    # Only with `-v` does pixi say why a lock is out of date.
    done = _run(root, [command], "-v", f"--environment={environment}", *args)
    if done.code:
        raise errors.read_error(
            done, root, lambda: not _run(root, ["workspace", "environment", "list"]).code
        )
    return done


def _run(root: Path, command: list[str], *args: str) -> process.Finished:
    if not (program := shutil.which("pixi")):
        fix = "install pixi, which conda-forge has, and put it on PATH"
        raise MachineError("this suite runs in a pixi environment, and pixi is not on PATH", fix)
    # Left to search for a manifest, pixi could find that of a folder above.
    manifest = root / ("pixi.toml" if (root / "pixi.toml").exists() else "pyproject.toml")
    if not manifest.exists():
        message = "pixi.lock has neither a pixi.toml nor a pyproject.toml beside it"
        raise InputError(message, "restore pixi's manifest from git")
    given = {name: str(Path(os.environ[name]).absolute()) for name in _PATHS if os.getenv(name)}
    flags = [f"--manifest-path={manifest}", "--color=never", "--no-progress"]
    return process.run(
        [Path(program).absolute(), *command, *flags, *args],
        cwd=root,
        env=given | {"PIXI_NO_WRAP": "1", "GIT_TERMINAL_PROMPT": "0"},
        unset=[*_outer_variables(), *_IGNORED, *REPOSITORY_VARIABLES],
    )


def _outer_variables() -> tuple[str, ...]:
    return tuple(filter(_OUTER.fullmatch, os.environ))
