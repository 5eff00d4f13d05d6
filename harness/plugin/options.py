"""Takes over the options of pytest that one launch can't honour alone, and reports the others."""

from __future__ import annotations

import io
import re
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .channel import Channel
from .failures import clip

_SUMMARY_CHARS = 100_000
_HEADER_LINE_CHARS = 500
# Other text might be a secret. pytest-random-order writes `default:` before the seed that it drew.
_SEED = re.compile(r"(default:)?-?[0-9]{1,40}")
_PYTESTS_OWN_HEADER = ("rootdir:", "configfile:", "testpaths:", "cachedir:", "plugins:")


class OptionHooks:
    """Adjusts pytest's options, and passes on what plugins print before and after the tests."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        """Leave stopping early and `--lf` to the supervisor, and set the workers if it has."""
        option, plan = config.option, self.channel.plan
        # pytest would count known-broken tests too, miss crashes, and start anew in each launch.
        maxfail, last_failed = _take(option, "maxfail") or 0, _take(option, "lf")
        step, skip_one, reset = (_take(option, f"stepwise{end}") for end in ("", "_skip", "_reset"))
        if step or skip_one or reset:
            maxfail = 2 if skip_one else 1
        option.harness_maxfail = maxfail
        self.channel.send(
            "configured",
            maxfail=maxfail,
            last_failed=bool(last_failed),
            resumes=bool((step or skip_one) and not reset),
            verbose=getattr(option, "verbose", 0) > 0,
        )
        if getattr(option, "dist", "no") == "each":
            self.channel.send("usage-error", why="--dist each would give a test several results")
        if _take(option, "looponfail"):
            self.channel.send("usage-error", why="in place of -f, use: harness run --watch")
        option.continue_on_collection_errors = True
        is_main = hasattr(option, "numprocesses") and not hasattr(config, "workerinput")
        if is_main and plan.workers is not None:
            option.numprocesses, option.maxprocesses = plan.workers, None
            if not plan.workers:  # Older xdist would refuse --dist without workers.
                option.dist, option.distload, option.tx = "no", False, []
        if is_main:
            option.maxworkerrestart = str(10**9)
        if plan.purpose == "rerun" or plan.is_timed:
            option.xmlpath = None
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Report what plugins have settled by now, and turn off progress that nobody sees."""
        config = session.config
        reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
        self.channel.send(
            "session-started",
            dist=getattr(config.option, "dist", "no"),
            seed_args=list(_seed_args(config)),
            show_skips="s" in getattr(reporter, "reportchars", ""),
        )
        if reporter and not self.channel.plan.attached:
            # Nobody sees its progress, which takes a tenth of the time of quick tests.
            reporter.showfspath = reporter._show_progress_info = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_report_header(self) -> Generator[None, Any, None]:
        """Send the lines that plugins and conftests add to pytest's header."""
        outcome = yield
        if not outcome.excinfo:
            parts = reversed(outcome.get_result())
            lines = [line for part in parts for line in ([part] if isinstance(part, str) else part)]
            self.channel.send(
                "header",
                lines=[
                    clip(line, _HEADER_LINE_CHARS)
                    for line in "\n".join(map(str, lines)).splitlines()
                    if line.strip() and not line.startswith(_PYTESTS_OWN_HEADER)
                ],
            )

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, None]:
        """Send what other plugins add to the final summary, such as a coverage table.

        As the innermost wrapper, this sees what they write and not pytest's own summary.
        """
        writer = terminalreporter._tw
        screen, writer._file = writer._file, io.StringIO()
        yield
        written, writer._file = writer._file.getvalue(), screen
        screen.write(written)
        if written.strip() and not hasattr(terminalreporter.config, "workerinput"):
            self.channel.send("summary", text=clip(written, _SUMMARY_CHARS))


def _take(option: object, name: str) -> Any:
    """Switch an option off, and return the value that it had, or None if there is no such one."""
    value = getattr(option, name, None)
    if value:
        setattr(option, name, type(value)())
    return value


def _seed_args(config: Any) -> Iterator[str]:
    """Yield an argument with the present number of each option whose name ends in `seed`.

    A plugin such as pytest-randomly has by now replaced its option's default by the seed it drew.
    """
    for action in getattr(getattr(config._parser, "optparser", None), "_actions", ()):
        flag = max(action.option_strings, key=len, default="")
        value = getattr(config.option, action.dest, None)
        is_seed = flag.startswith("--") and flag.endswith("seed") and flag != "--harness-seed"
        if is_seed and action.nargs is None and _SEED.fullmatch(str(value)):
            yield f"{flag}={value}"
