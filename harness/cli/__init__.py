"""The `harness` command. This file starts a command, and turns its errors into exit codes.

- `group.py` lists the commands, and imports the one that is called.
- `run.py` is `harness run`, and `broken.py` has the commands of the ledger.
- `bisect.py`, `bump.py` and `try_.py` are the commands that run a suite several times.
- `ci.py` and `bot.py` are `harness ci` and `harness bot`.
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
from collections.abc import Sequence
from typing import NoReturn

from harness.base.errors import Exit, HarnessError, Terminated
from harness.base.files import cache_dir, file_error


def main() -> NoReturn:
    """Run the command of `sys.argv`, and exit with its code."""
    # Imports make little garbage and the process is short, so collecting it is time wasted.
    gc.set_threshold(50_000)
    code = call(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def call(args: Sequence[str]) -> int:
    """Run one command, print its error if it has one, and return its exit code."""
    keep_bytecode()
    from harness.cli.group import invoke

    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        return invoke(args)
    except HarnessError as error:
        return show_error(error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return show_error(file_error(error))
    except KeyboardInterrupt as interrupt:
        print("interrupted", file=sys.stderr)
        return Exit.SIGTERM if isinstance(interrupt, Terminated) else Exit.SIGINT
    finally:
        signal.signal(signal.SIGTERM, previous)


def show_error(error: HarnessError) -> int:
    """Print an error and its fix with any secrets masked, and return its exit code."""
    from harness.base.redact import redact

    fix = f"\n  fix: {error.fix}" if error.fix else ""
    print(redact(f"error: {error.message}{fix}"), file=sys.stderr)
    return error.exit_code


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def keep_bytecode() -> None:
    """Keep this process's bytecode in the cache, if it may not be written beside the sources.

    Many CI images set PYTHONDONTWRITEBYTECODE, which would triple every start-up.
    """
    if sys.dont_write_bytecode and sys.pycache_prefix is None:
        sys.pycache_prefix = str(cache_dir() / "bytecode")
        sys.dont_write_bytecode = False
