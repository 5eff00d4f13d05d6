"""The command `harness reproduce`."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from harness.base.errors import HarnessError
from harness.base.text import label
from harness.cli import run_args
from harness.cli.address import localize
from harness.cli.out_flag import clear_out, out_folder
from harness.cli.run import save_and_print
from harness.config import find_project
from harness.reports.live import live_progress
from harness.reports.terminal.reproduce import print_reproduction
from harness.runner import RunRequest, pytest_args
from harness.runs import store
from harness.runs.reproduce.plan import pick_run, plan_reproduction
from harness.runs.reproduce.run import reproduce

_FOLDER = click.Path(file_okay=False, path_type=Path)


class _ReproduceCommand(click.Command):
    """A command that leaves no earlier report in `--out` after a usage error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError:
            _, others = run_args.split_flags(words, {"--out": True})
            _clear_unless_input(out_folder(words), others)
            raise


@click.command(cls=_ReproduceCommand)
@click.argument("ref", metavar="RUN")
@click.argument("args", nargs=-1, metavar="[-- PYTEST ARGS]")
@click.option("--all", "everything", is_flag=True, help="Run all its tests, not only the red.")
@click.option("--pick", metavar="NAME", help="Which of several runs. Default: the first red one.")
@click.option("--python", metavar="V", help="Another Python than the run's.")
@click.option("-n", "--workers", metavar="N", help="xdist workers, 0 for none, or auto.")
@click.option("--use-installed", is_flag=True, help="Build nothing; use the current packages.")
@click.option("--wheels", type=_FOLDER, metavar="DIR", help="Install from this folder alone.")
@click.option("--trust-urls", is_flag=True, help="Install pins from URLs that are new here.")
@click.option("--out", type=_FOLDER, metavar="DIR", help="Default: .harness/runs/ID.")
def command(
    ref: str,
    args: tuple[str, ...],
    everything: bool,
    pick: str | None,
    trust_urls: bool,
    workers: str | None,
    out: Path | None,
    **request_fields: Any,
) -> int:
    """Rebuild a run's exact packages, and rerun its failures with its seeds.

    Call it in a checkout of the project. RUN is an id, the address of a pipeline, workflow run or
    job, or a CI artifact: a zip, a folder or a report.json. What can't be matched, such as the GPU,
    the driver or the commit, is named. It exits as the new run does.

    \b
    Example:
      harness reproduce ~/Downloads/report.json
    """
    _clear_unless_input(out, [ref])
    project, ref = find_project(), localize(ref)
    with live_progress() as progress:
        recorded = pick_run(store.load_runs(project, [ref], out=out), pick, progress)
        plan = plan_reproduction(recorded, everything, args)
        clear_out(out)
        request = RunRequest(
            project=project,
            suite=label(recorded.environment.suite),
            workers=None if workers is None else pytest_args.parse_workers(workers),
            **request_fields,
        )
        reproduction = reproduce(request, plan, progress, trust_urls)
    code = save_and_print(project, reproduction.run, out)
    print_reproduction(reproduction)
    return code


def _clear_unless_input(out: Path | None, refs: Sequence[str]) -> None:
    """Delete an earlier report in `out`, unless it is one that the user asks to have repeated."""
    if out:
        for ref in refs:
            with contextlib.suppress(HarnessError):
                if any(out.resolve() == path.resolve().parent for path in store.locate(None, ref)):
                    return
        clear_out(out)
