"""Runs a suite's `setup` commands in its environment, before its tests."""

import os
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness.base import process
from harness.base.errors import Exit, MachineError
from harness.base.redact import Redactor
from harness.base.text import clean, excerpt, gist, some
from harness.envs import ReadyEnv, Say, packages
from harness.model import Problem
from harness.runner.request import RunRequest

#: The time limit of one command, in seconds.
TIMEOUT = 3600
#: This many characters of the end of a failed command's output are kept.
_OUTPUT_CHARS = 8000
#: The shell's exit codes for a program that can't be started, and for one that does not exist.
_NOT_STARTED = (126, 127)


def run_setup(
    request: RunRequest, env: ReadyEnv, variables: Mapping[str, str], redact: Redactor, say: Say
) -> Problem | None:
    """Run the commands in order, with the tests' variables. Return why no test may run, if so."""
    # The environment has no pip. One from further down PATH would install into the user's own.
    variables = {"PIP_PYTHON": str(env.python), **variables}
    for command in request.suite_config.setup:
        name = gist(redact(command))
        say(f"setup: {name}")
        before = packages.versions(packages.scan(env.sites))
        code, output = _run(command, request.project.root, variables)
        details = excerpt(clean(redact(output)), 0, _OUTPUT_CHARS)
        if code in _NOT_STARTED:
            fix = "correct the suite's 'setup'; it runs in the folder of harness.yaml"
            return Problem(f"the setup command `{name}` can't be run", Exit.INPUT, fix, details)
        if code:
            message = f"the setup command `{name}` failed with {process.describe_exit(code)}"
            return Problem(f"{message}, so no test was run", Exit.CODE, "", details)
        after = packages.versions(packages.scan(env.sites))
        if changed := sorted({package for package, _ in before.items() ^ after.items()}):
            message = f"the setup command `{name}` changed the installed packages: {some(changed)}"
            fix = "ask for them in the suite's 'requires' or 'project', so that a report names them"
            return Problem(message, Exit.INPUT, fix)
    return None


def _run(command: str, folder: Path, variables: Mapping[str, str]) -> tuple[int, str]:
    """Run a shell command, and return its exit code and its output.

    The output goes to a file, since a pipe would stay open if the command leaves a server running.
    """
    with tempfile.NamedTemporaryFile(prefix="harness-setup-") as log:
        script = f"exec >{shlex.quote(log.name)} 2>&1\n{command}"
        try:
            done = process.run(
                ["/bin/sh", "-ec", script],
                cwd=folder,
                env=variables,
                unset=os.environ,
                timeout=TIMEOUT,
            )
        except MachineError as error:
            raise MachineError(f"a setup command did not end: {error.message}", error.fix) from None
        return done.code, Path(log.name).read_text(errors="replace") + done.stderr
