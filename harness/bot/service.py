"""The bot as a process: one poll, or polls until it is stopped."""

import contextlib
from collections.abc import Callable
from time import sleep

from harness.base.errors import HarnessError, MachineError
from harness.bot.poll import Bot
from harness.forge.clone import open_clone
from harness.forge.gitlab import Client, Server

MAX_PAUSE = 600.0

Log = Callable[[str], None]


def poll_once(server: Server, target: str | None, log: Log) -> None:
    """Raises if any step had to be put off."""
    with contextlib.ExitStack() as stack:
        problems = _start(server, target, log, stack).poll()
    if problems:
        *others, gravest = sorted(problems, key=lambda problem: problem.exit_code)
        _warn(log, others)
        raise gravest


def keep_polling(server: Server, target: str | None, log: Log, interval: float) -> None:
    """A wrong setting stops a bot that has just been started. Later, it waits for the repair."""
    bot, pause, has_polled = None, interval, False
    with contextlib.ExitStack() as stack:
        while True:
            try:
                bot = bot or _start(server, target, log, stack)
                _warn(log, bot.poll())
                pause, has_polled = interval, True
            except HarnessError as error:
                if not has_polled and not isinstance(error, MachineError):
                    raise
                _warn(log, [error])
                pause = max(interval, min(2 * pause, MAX_PAUSE))
            sleep(pause)


def _start(server: Server, target: str | None, log: Log, stack: contextlib.ExitStack) -> Bot:
    client = Client(server)
    home, me = client.home(), client.me()
    clone = stack.enter_context(open_clone(server, home, me))
    log(f"working for {home.web_url} as {me.username}")
    return Bot(client, clone, target, log)


def _warn(log: Log, problems: list[HarnessError]) -> None:
    for problem in problems:
        log(f"warning: {problem.message}" + (f" ({problem.fix})" if problem.fix else ""))
