"""The `harness` command. Each module here parses, calls and prints."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from harness.base.errors import Exit, HarnessError, Terminated
from harness.base.files import cache_dir, file_error


def main() -> NoReturn:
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
    from harness.base.redact import redact

    fix = f"\n  fix: {error.fix}" if error.fix else ""
    print(redact(f"error: {error.message}{fix}"), file=sys.stderr)
    return error.exit_code


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def keep_bytecode() -> None:
    """Many CI images forbid bytecode beside the sources, which would triple every start-up."""
    if sys.dont_write_bytecode and sys.pycache_prefix is None:
        sys.pycache_prefix = str(cache_dir() / "bytecode")
        sys.dont_write_bytecode = False
