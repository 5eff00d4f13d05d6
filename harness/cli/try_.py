"""`harness try`."""

from pathlib import Path

import click

from harness.base.changes import Checkout, read_checkout
from harness.base.errors import InputError
from harness.base.git import is_ancestor
from harness.base.text import label
from harness.ci.matrix import Selection
from harness.cli.bot import forge_options
from harness.cli.run import save_and_print
from harness.cli.sanitize_flag import sanitize_option
from harness.config import find_project
from harness.model import Run, Sanitizer
from harness.reports.live import live_progress
from harness.runner import pytest_args
from harness.trybuild import local, render
from harness.trybuild.merge import Revision, find_branch, find_target

_FOLDER = click.Path(file_okay=False, path_type=Path)


class _Try(click.Command):
    """A command that hands the words after `--` on as `args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep the words after `--` from click, which would take the first for BRANCH."""
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["args"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PYTEST ARGS]"]


@click.command("try", cls=_Try)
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
    checkout = read_checkout(here.root)
    source, onto = find_branch(here.root, branch), find_target(here.root, target, remote)
    _announce(checkout, source, onto)
    if push:
        from harness.base.remotes import remotes
        from harness.forge.choose import connect
        from harness.trybuild.push import try_in_ci

        if args or use_installed or workers or out:
            message = "--push takes only --suite, --python, --cuda, --sanitize and -k"
            raise InputError(message, "leave the rest out")
        pythons, majors = (python,) if python else (), (str(cuda),) if cuda else ()
        selection = Selection(suites, pythons, majors, expression or "", sanitize)
        server = connect(forge, url, project, remotes(here.root).get(remote))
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
