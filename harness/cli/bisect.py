"""The command `harness bisect`."""

import math
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.base.redact import redact
from harness.bisect import render
from harness.bisect.bisection import bisect, single_trial
from harness.bisect.ends import read_ends
from harness.bisect.oracles.today import Laid
from harness.bisect.request import BisectRequest, choose_suite, with_defaults_from
from harness.cli.bench_flags import bench_options, bench_settings, named_by_code
from harness.cli.sanitize_flag import sanitize_option
from harness.cli.suite_choice import obvious_suite
from harness.config import Project, find_project
from harness.locks import normalise
from harness.reports import out_folder, terminal
from harness.reports.screen import Screen
from harness.runner import RunRequest, choose_env, pytest_args


@click.command()
@click.argument("args", nargs=-1, metavar="[-- PYTEST ARGS]")
@click.option("--good", metavar="X", help="Default: the last lock that differs, or stable pins.")
@click.option("--bad", metavar="X", help="Default: the present lock.")
@click.option("--suite", metavar="S", help="Default: that of the last red run.")
@click.option("--python", metavar="V", help="Default: that of the last red run.")
@click.option("--cuda", type=int, metavar="N", help="The CUDA major. Default: from the driver.")
@click.option("--slower", is_flag=True, help="Find what made benchmarks slower.")
@bench_options
@click.option("--commits", is_flag=True, help="Follow a release into its repository.")
@click.option("--repository", multiple=True, metavar="PKG=URL", help="If its metadata has none.")
@click.option(
    "--repeat",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Pins are good only if N runs pass. Seldom needed.",
)
@click.option("--whole-suite", is_flag=True, help="Run all tests in each trial, not the red alone.")
@click.option("--timeout", type=click.FloatRange(0), metavar="S", help="For one test; 0 for none.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="As in run.")
@sanitize_option("Default: that of the last red run, or else the suite's.")
@click.option("-n", "--workers", metavar="N", help="Default: as in the last red run.")
@click.option("--use-installed", is_flag=True, help="Install only the pins that differ.")
@click.option("--fresh", is_flag=True, help="Forget the trials of an interrupted bisection.")
@click.option("--trial", metavar="X", help="Don't search: run the tests once, on X.")
@click.option(
    "--todays",
    type=click.Choice([Laid.TESTS.value, Laid.SUITE.value]),
    help="With --trial: lay these over its commit.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="For bisect.json and bisect.md. Default: .harness/bisect/last.",
)
def command(
    args: tuple[str, ...],
    good: str | None,
    bad: str | None,
    suite: str | None,
    slower: bool,
    threshold: float | None,
    budget: float | None,
    commits: bool,
    repository: tuple[str, ...],
    repeat: int,
    whole_suite: bool,
    fresh: bool,
    trial: str | None,
    todays: str | None,
    seed: int | None,
    workers: str | None,
    out: Path | None,
    **run_flags: Any,
) -> int:
    """Name the package, release and commit that broke the tests, or made them slower.

    X is a git revision, a date, a run, or a file: a lock, uv.lock, pylock.toml, or the output of
    pip freeze or pip list. The working tree and its locks are left alone, and after an
    interruption the same command goes on where it stopped. If you don't know what kind of cause to
    look for, use `harness why`.

    \b
    Example:
      harness bisect --good HEAD~1 --bad HEAD -- -k fft
    """
    folder = out or find_project().state_dir() / "bisect" / "last"
    if trial is None:
        render.clear(folder, keep=[Path(end) for end in (good, bad) if end])
    project = find_project()
    read_checkout(project.root)  # If git refuses the checkout, no revision is to blame.
    if todays and trial is None:
        raise InputError("--todays is for --trial", "leave it out: a search uses today's tests")
    _check_flags(slower, click.get_current_context().params)
    if slower:
        out_folder.require_absent(folder / render.PAGE)
        suite = suite or obvious_suite(project, (), False, say, benchmarks=True)
    asked = None if workers is None else pytest_args.parse_workers(workers)
    flags = {**run_flags, "seed": seed or 0, "workers": asked}
    candidates = run_requests(project, suite, args, flags)
    repositories = _repositories(repository)
    if trial is not None:
        laid = Laid(todays) if todays else Laid.NOTHING
        run, command_line = single_trial(choose_suite(candidates)[0], trial, bad, laid, say)
        terminal.print_run(run, None, command_line)
        return run.exit_code

    run_request, red_run = (candidates[0], None) if slower else choose_suite(candidates)
    lock_id = choose_env(run_request).lock_id
    good_end, bad_end = read_ends(
        project, lock_id, good, bad, red_run, say, run_request.use_installed
    )
    if red_run and red_run.environment.project_wheels:
        say("note: the red run tested a wheel of --project-wheel, and the trials test the sources")
    request = BisectRequest(
        run=run_request,
        good=good_end,
        bad=named_by_code(project, good_end, bad_end, bad is not None) if slower else bad_end,
        folder=folder,
        whole_suite=whole_suite,
        repeat=repeat,
        slower=bench_settings(run_request.suite_config, threshold, budget) if slower else None,
        commits=commits,
        repositories=repositories,
        fresh=fresh,
    )
    try:
        found = bisect(with_defaults_from(red_run, request, seed), say)
    except KeyboardInterrupt:
        same = "the same command without --fresh" if fresh else "the same command"
        say(f"the finished trials are kept: {same} goes on from here")
        raise
    try:
        render.save(found, folder)
    finally:
        render.show(found, folder)
    return found.exit_code


def _check_flags(slower: bool, given: Mapping[str, Any]) -> None:
    """Refuse the flags that are only for failures, or only for `--slower`."""
    if not slower:
        for name in (name for name in ("threshold", "budget") if given[name] is not None):
            raise InputError(f"--{name} is for a search among benchmarks", "add --slower")
        return
    unused = {"repeat": 1, "whole_suite": False, "sanitize": None, "workers": None, "trial": None}
    for name in (name for name, default in unused.items() if given[name] != default):
        message = f"--{name.replace('_', '-')} can't be used with --slower"
        raise InputError(message, "leave it out: benchmarks run alone, and as often as it takes")


def say(text: str) -> None:
    """Print a line of progress to stderr, without any secret that it may hold."""
    screen = Screen(sys.stderr)
    screen.line(redact(text))
    screen.flush()


def run_requests(
    project: Project, suite: str | None, args: tuple[str, ...], flags: dict[str, Any]
) -> list[RunRequest]:
    """Return a request for the named suite, or for each. `flags` are fields of `RunRequest`."""
    if not math.isfinite(flags["timeout"] or 0):
        raise InputError(f"--timeout can't be {flags['timeout']}", "give seconds, or 0 for none")
    if pytest_args.is_question(args) or pytest_args.wants_debugger(args):
        raise InputError("this command has to run the tests, unattended", "use `harness run`")
    args = pytest_args.from_root(args, project.root)
    names = project.config.suites if suite is None else [suite]
    return [RunRequest(project=project, suite=name, pytest_args=args, **flags) for name in names]


def _repositories(given: tuple[str, ...]) -> dict[str, str]:
    """Read the values of `--repository` as an address for each package."""
    found = {}
    for text in given:
        name, _, address = text.partition("=")
        if address and Path(address).is_dir():
            address = Path(address).resolve().as_uri()
        if not re.fullmatch(r"(git\+)?(https?|ssh|file)://\S+", address):
            raise InputError(
                f"--repository can't be {text!r}",
                "write it like numpy=https://host/numpy.git, or name a clone's folder",
            )
        found[normalise(name)] = address.removeprefix("git+")
    return found
