"""`harness try`."""

from functools import partial
from pathlib import Path

import click

from harness.base.changes import Checkout, read_checkout
from harness.base.errors import InputError
from harness.base.git import is_ancestor
from harness.base.text import label
from harness.bench import render as bench_render
from harness.bench.result import Bench
from harness.ci.matrix import Selection
from harness.cli.bench_flags import bench_options, bench_settings
from harness.cli.bisect import say
from harness.cli.bot import forge_options
from harness.cli.pytest_args_command import WithPytestArgs
from harness.cli.run import save_and_print
from harness.cli.sanitize_flag import sanitize_option
from harness.config import find_project
from harness.model import Run, Sanitizer
from harness.reports.live import live_progress
from harness.runner import pytest_args
from harness.trybuild import local, render
from harness.trybuild.merge import Revision, find_branch, find_target

_FOLDER = click.Path(file_okay=False, path_type=Path)
_SET_IN_SUITE = "leave them out, or set them under the suite's key 'bench'"


@click.command("try", cls=WithPytestArgs)
@click.argument("branch", required=False)
@click.option("--target", metavar="BRANCH", help="Merge into this. Default: the default branch.")
@click.option("--suite", "suites", metavar="S", multiple=True, help="Default: all that can run.")
@click.option("--python", metavar="V", help="The Python. Default: as for `harness run`.")
@click.option("--cuda", type=int, metavar="N", help="The CUDA major. Default: from the driver.")
@sanitize_option("For the GPU suites. Default: as each says.")
@click.option("-k", "expression", metavar="EXPR", help="Run the tests that match, as in pytest.")
@click.option("-n", "--workers", metavar="N", help="A number or auto. Default: as for run.")
@click.option("--use-installed", is_flag=True, help="Run in the current interpreter's packages.")
@click.option("--out", type=_FOLDER, metavar="DIR", help="Write the reports to DIR/SUITE.")
@click.option("--bench", is_flag=True, help="Compare the benchmarks with the target's instead.")
@bench_options
@click.option("--push", is_flag=True, help="Test in CI, and follow it. Needs the forge's token.")
@click.option("--remote", default="origin", metavar="NAME", help="Default: origin.")
@forge_options
def command(
    branch: str | None,
    target: str | None,
    suites: tuple[str, ...],
    python: str | None,
    cuda: int | None,
    sanitize: Sanitizer | None,
    expression: str | None,
    workers: str | None,
    use_installed: bool,
    out: Path | None,
    bench: bool,
    threshold: float | None,
    budget: float | None,
    push: bool,
    remote: str,
    forge: str | None,
    url: str | None,
    project: str | None,
    args: tuple[str, ...],
) -> int:
    """Test BRANCH, or the current one, as it would be after merging.

    The merge is made in a scratch work tree and runs from its own locks. It is compared with the
    target, to tell what the branch broke from what was red already, and what no longer runs.

    \b
    Example:
      harness try bump-numpy --suite cpu -- -k fft
    """
    if out:
        local.clear(out)
    here = find_project()
    has_limits = threshold is not None or budget is not None
    if has_limits and (push or not bench):
        raise InputError("--threshold and --budget are for --bench, on this machine", _SET_IN_SUITE)
    if bench and (sanitize or workers):
        raise InputError(
            "benchmarks run alone, and under no sanitizer", "leave out -n and --sanitize"
        )
    benches = out or here.state_dir() / "try"
    for earlier in benches.glob(f"*/{bench_render.JSON}") if bench else ():
        bench_render.clear(earlier.parent)

    def report_bench(found: Bench, bisect: list[str] | None = None) -> int:
        folder = benches / Path(found.suite).name
        bench_render.clear(folder)
        bench_render.save(found, folder)
        bench_render.show(found, folder, bisect)
        return found.exit_code

    checkout = read_checkout(here.root)
    source, onto = find_branch(here.root, branch), find_target(here.root, target, remote)
    _announce(checkout, source, onto)
    if push:
        from harness.base.remotes import remotes
        from harness.forge.choose import connect
        from harness.trybuild.push import bench_in_ci, try_in_ci

        if args or use_installed or workers or out:
            message = "--push takes only --suite, --python, --cuda, --sanitize, --bench and -k"
            raise InputError(message, "leave the rest out")
        pythons, majors = (python,) if python else (), (str(cuda),) if cuda else ()
        selection = Selection(suites, pythons, majors, expression or "", sanitize)
        server = connect(forge, url, project, remotes(here.root).get(remote))
        if bench:
            return report_bench(
                bench_in_ci(server, here.root, remote, source, onto, selection, _say)
            )
        pushed = try_in_ci(server, here.root, remote, source, onto, selection, _say)
        render.print_pushed(pushed, onto)
        return pushed.exit_code

    def report(suite: str, run: Run) -> int:
        return save_and_print(here, run, out / suite if out else None)

    filter_args = [f"-k={expression}"] if expression else []
    options = local.Options(
        suites=suites,
        python=python,
        cuda=cuda,
        sanitize=sanitize,
        workers=None if workers is None else pytest_args.parse_workers(workers),
        use_installed=use_installed,
        pytest_args=(*pytest_args.from_root(args, here.root), *filter_args),
    )
    if bench:
        from harness.trybuild.bench import bench_here

        settings = partial(bench_settings, threshold=threshold, budget=budget)
        return bench_here(here, source, onto, options, settings, report_bench, say)
    answer = local.try_here(here, source, onto, options, live_progress, report)
    render.print_local(answer, onto)
    return answer.exit_code


def _announce(checkout: Checkout, source: Revision, onto: Revision) -> None:
    """Say what is merged, and warn where that may not be what the user expects."""
    if checkout.commit == source.commit and checkout.is_dirty:
        _say("warning: changes that are not committed are left out")
    _say(f"Merging {source} into {onto}")
    if is_ancestor(checkout.top, source.commit, onto.commit):
        _say(f"warning: {onto} holds it already, so only the target is tested")


def _say(line: str) -> None:
    click.echo(label(line), err=True)
