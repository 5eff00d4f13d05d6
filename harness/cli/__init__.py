"""The `harness` command. This file starts a command, and turns its errors into exit codes.

- `group.py` lists the commands, and imports the one that is called.
- `run.py` is `harness run`, and `broken.py` has the commands of the ledger.
- `run_args.py` sorts the words of `harness run`, `suite_choice.py` finds the obvious suite,
  `out_flag.py` clears the folder of `--out`, and `watch.py` waits for saves.
- `why.py`, `bisect.py`, `bench.py`, `bump.py` and `try_.py` are the commands that run a suite
  several times. `bench_flags.py`, `sanitize_flag.py` and `pytest_args_command.py` are shared.
- `ci.py` and `bot.py` are `harness ci` and `harness bot`.
- `address.py` downloads the report of a RUN that is the address of a pipeline.
- `completion.py` completes commands and suites in a shell.
- `project/` has the commands that set a project up.
- `runs/` has the commands that work on stored runs.

A command's module only parses its flags, calls the package that does the work, and prints. It
has a click command named `command`, whose docstring is the `--help` text and has an example.
Imports inside functions are there to keep start-up short.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn, TextIO

from harness.base.bug_report import internal_error
from harness.base.errors import Exit, HarnessError, InternalError, MachineError, Terminated
from harness.base.files import cache_dir, file_error

_CLOSED_PIPE = 128 + signal.SIGPIPE


def main() -> NoReturn:
    """Run the command of `sys.argv`, and exit with its code."""
    # Imports make little garbage and the process is short, so collecting it is time wasted.
    gc.set_threshold(50_000)
    code = call(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def call(args: Sequence[str]) -> int:
    """Run one command, print its error if it has one, and return its exit code."""

    def run() -> int:
        keep_bytecode()
        from harness.cli.group import invoke

        return invoke(args)

    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        return guarded(run)
    finally:
        signal.signal(signal.SIGTERM, previous)


def guarded(action: Callable[[], int]) -> int:
    """Call `action`, and return its exit code, or else print what it raised and return that one's.

    Output that can't be written is a fault of the machine, whatever the action found.
    """
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller has closed it, and so wants no output.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    streams = sys.stdout, sys.stderr
    try:
        code = action()
        sys.stdout.flush()
    except SystemExit as ending:
        # On a closed pipe, click wraps the streams and exits with 1, which would blame the code.
        if ending.code != Exit.CODE or sys.stdout is streams[0]:
            raise
        sys.stdout, sys.stderr = streams
        code = _CLOSED_PIPE
    except BrokenPipeError:
        code = _CLOSED_PIPE
    except KeyboardInterrupt as interrupt:
        _print_error("interrupted")
        code = Exit.SIGTERM if isinstance(interrupt, Terminated) else Exit.SIGINT
    except Exception as error:
        code = show_error(_as_error(error))
    return max(code, _flush(sys.stdout), _flush(sys.stderr))


def _as_error(error: Exception) -> HarnessError:
    """Say whose problem an exception is. One that nothing expects is a bug in the harness."""
    if isinstance(error, HarnessError):
        return error
    if isinstance(error, OSError):
        return file_error(error)
    if isinstance(error, MemoryError):
        return MachineError("this machine is out of memory", "free some, then run again")
    return internal_error(error)


def show_error(error: HarnessError) -> int:
    """Print an error and its fix with any secrets masked, and return its exit code."""
    text = f"error: {error.message}" + (f"\n  fix: {error.fix}" if error.fix else "")
    if not isinstance(error, InternalError):  # That is masked already, and masking may be the bug.
        try:
            from harness.base.redact import redact

            text = redact(text)
        except Exception as bug:
            return show_error(internal_error(bug))
    return max(error.exit_code, _print_error(text))


def _print_error(text: str) -> Exit:
    """Print on stderr, and return the exit code for whether that worked."""
    try:
        print(text, file=sys.stderr)
    except OSError:
        return Exit.MACHINE
    return Exit.OK


def _flush(stream: TextIO) -> int:
    """Flush a stream, and return the exit code for whether that worked.

    What can't be written is dropped. Python would try again as it ends, and then exit with 120.
    """
    try:
        stream.flush()
    except OSError as error:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        return _CLOSED_PIPE if isinstance(error, BrokenPipeError) else Exit.MACHINE
    return Exit.OK


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def keep_bytecode() -> None:
    """Keep this process's bytecode in the cache, if it may not be written beside the sources.

    Many CI images set PYTHONDONTWRITEBYTECODE, which would triple every start-up.
    """
    if sys.dont_write_bytecode and sys.pycache_prefix is None:
        sys.pycache_prefix = str(cache_dir() / "bytecode")
        sys.dont_write_bytecode = False
