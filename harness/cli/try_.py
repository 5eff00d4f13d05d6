"""`harness try`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from harness.base.errors import Exit, InputError, MachineError
from harness.base.git import checkout_state, is_ancestor
from harness.base.text import count, label
from harness.ci import trailers
from harness.ci.plan import required_jobs, scope_for
from harness.cli.bot import project_option, url_option
from harness.cli.run import save_and_print
from harness.config import Project, find_project
from harness.model import Result
from harness.reports import summary, terminal
from harness.reports.screen import Screen
from harness.runner import pytest_args, raise_if_interrupted, run_suite
from harness.trybuild import local
from harness.trybuild.merge import Revision, Scratch, find_branch, find_target, open_scratch

_FOLDER = click.Path(file_okay=False, path_type=Path)


class _Try(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would take the first word after `--` for the optional BRANCH."""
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
@click.option("-k", "expression", metavar="EXPR", help="Run the tests that match, as in pytest.")
@click.option("-n", "--workers", metavar="N", help="xdist workers; 0 for none. Default: auto.")
@click.option("--use-installed", is_flag=True, help="Run in the current interpreter's packages.")
@click.option("--out", type=_FOLDER, metavar="DIR", help="Write the reports to DIR/SUITE.")
@click.option("--push", is_flag=True, help="Test in CI, and follow it. Needs $GITLAB_TOKEN.")
@click.option("--remote", default="origin", metavar="NAME", help="Default: origin.")
@url_option
@project_option
def command(branch: str | None, target: str | None, remote: str, push: bool, **how: Any) -> int:
    """Test BRANCH, or the current one, as it would be after merging.

    The merge is made in a scratch work tree and runs from its own locks. What fails is run again
    on the target, to tell what the branch broke from what was red already.

    \b
    Example:
      harness try bump-numpy --suite cpu -- -k fft
    """
    project = find_project()
    source, onto = find_branch(project.root, branch), find_target(project.root, target, remote)
    if checkout_state(project.root) == (source.commit, True):
        click.echo("warning: changes that are not committed are left out", err=True)
    click.echo(f"Merging {source} into {onto}", err=True)
    if is_ancestor(project.root, source.commit, onto.commit):
        click.echo(f"warning: {onto} holds it already, so only the target is tested", err=True)
    if push:
        return _try_in_ci(project, source, onto, remote, how)
    with open_scratch(project.root) as scratch:
        return _try_here(project, scratch, source, onto, how)


def _try_here(
    project: Project, scratch: Scratch, source: Revision, onto: Revision, how: dict[str, Any]
) -> int:
    chosen = [f"-k={how['expression']}"] if how["expression"] else []
    flags = {
        "python": how["python"],
        "cuda": how["cuda"],
        "workers": None if how["workers"] is None else pytest_args.parse_workers(how["workers"]),
        "use_installed": how["use_installed"],
        "pytest_args": (*pytest_args.from_root(how["args"], project.root), *chosen),
    }
    merge = Revision("the merge", scratch.merge(source, onto, []))
    merged = scratch.project("merge", merge)
    names = how["suites"] or local.suites_in_ci(merged)
    requests = {name: local.request_for(merged, name, **flags) for name in names}
    # A suite that the user named is never left out: if it can't run here, that is an error.
    suites = {name: "" if how["suites"] else local.why_not_here(requests[name]) for name in names}
    if all(suites.values()):
        raise MachineError(f"no suite can run here: {next(iter(suites.values()))}", "use --push")
    each = {name: request for name, request in requests.items() if not suites[name]}
    comparison, blames, codes = local.Comparison(scratch, onto, merge, merged), {}, []
    for name, request in each.items():
        with terminal.live_progress() as progress:
            run = run_suite(request, progress)
        codes.append(save_and_print(project, run, how["out"] and how["out"] / name))
        raise_if_interrupted(run)
        with terminal.live_progress() as progress:
            blames[name] = comparison.blame(run, request, progress)
    _print_answer(blames, {name: why for name, why in suites.items() if why}, onto, max(codes))
    return max(codes)


def _print_answer(
    blames: dict[str, local.Blame], left_out: dict[str, str], onto: Revision, code: int
) -> None:
    screen = Screen()
    for suite, blame in blames.items():
        _list(screen, f"{suite}: broken by the branch", blame.broke, "red")
        _list(screen, f"{suite}: already red on {onto}", blame.already_red, "yellow")
        unknown = f"{suite}: red, and {onto} can't be compared ({label(blame.reason)})"
        _list(screen, unknown, blame.unknown, "red")
        if blame.bisect:
            screen.line()
            screen.command("The branch moves pins. To find the culprit: ", blame.bisect)
    screen.line()
    for suite, why in left_out.items():
        screen.line((f"Not run: {suite} ({why}). `harness try --push` runs it in CI.", "yellow"))
    if code:
        broke = sum(len(blame.broke) for blame in blames.values())
        old = sum(len(blame.already_red) for blame in blames.values())
        said = f": {count(broke, 'test')} broken by the branch, {old:,} already red"
        screen.line((f"The merge is red{said if broke or old else ''}.", "red"))
    else:
        screen.line((f"The merge is green in {', '.join(blames)}.", "green"))
    screen.flush()


def _list(screen: Screen, title: str, results: Sequence[Result], style: str) -> None:
    if results:
        screen.section(title, style)
    for result in results[: terminal.LISTED]:
        screen.line(f"  {label(result.id)}: {summary.result_line(result)}")
    if len(results) > terminal.LISTED:
        screen.line(f"  ... and {len(results) - terminal.LISTED:,} more")


def _try_in_ci(
    project: Project, source: Revision, onto: Revision, remote: str, how: dict[str, Any]
) -> int:
    from harness.bot import results
    from harness.forge.gitlab import Client, find_server
    from harness.forge.pipelines import Ending
    from harness.trybuild.push import follow, pushed

    if how["args"] or how["use_installed"] or how["workers"] or how["out"]:
        raise InputError("--push takes only --suite, --python, --cuda and -k", "leave the rest out")
    forge = Client(find_server(how["url"], how["project"]))
    forge.home()  # a wrong token or project shows before anything is pushed
    pythons, cuda = (tuple(map(str, filter(None, [how[key]]))) for key in ("python", "cuda"))
    expression = trailers.check_filter(how["expression"]) if how["expression"] else ""
    with open_scratch(project.root) as scratch:
        base = scratch.project("target", onto)
        scope = scope_for(base, how["suites"], pythons, cuda, expression)
        commit = scratch.merge(source, onto, trailers.write(scope))
    required, timeout = required_jobs(base, scope.locks), base.config.gitlab.timeout
    with pushed(forge, project.root, remote, commit) as branch:
        click.echo(f"Pushed the merge {commit[:10]} to {branch}", err=True)
        judgement = follow(forge, branch, commit, required, timeout, _tell)
    for _, _, report in results.red_reports(forge, judgement):
        terminal.print_merged(report)
    screen = Screen()
    for job in (*judgement.failed, *judgement.unlucky):
        whose = "failed through its machine" if job in judgement.unlucky else "failed"
        runner = f" on {job.runner.description or job.runner.id}" if job.runner else ""
        screen.line(label(f"{job.name} {whose}{runner}: {job.web_url}"))
    code = {Ending.PASSED: Exit.OK, Ending.FAILED: Exit.CODE}.get(judgement.ending, Exit.MACHINE)
    answer = {Exit.OK: "passed", Exit.CODE: "failed", Exit.MACHINE: "gave no answer"}[code]
    reason = f": {label(judgement.reason)}" if judgement.reason else ""
    screen.line((f"The try {answer}{reason}.", "red" if code else "green"))
    screen.flush()
    return code


def _tell(line: str) -> None:
    click.echo(label(line), err=True)
