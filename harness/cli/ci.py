"""`harness ci`, which writes the CI jobs, and the commands that those jobs run."""

from pathlib import Path

import click

from harness.base.errors import Exit
from harness.ci import gitlab, names
from harness.cli.bot import project_option, url_option
from harness.config import find_project

_PASS_ON = {"ignore_unknown_options": True, "allow_interspersed_args": False}


@click.group("ci", invoke_without_command=True)
@click.option("--check", is_flag=True, help="Write nothing; exit 2 if the jobs are out of date.")
@click.pass_context
def command(context: click.Context, check: bool) -> None:
    """Write the GitLab jobs for harness.yaml to .gitlab/harness.yml.

    The commands below are what those jobs run.

    \b
    Example:
      harness ci --check
    """
    if context.invoked_subcommand:
        return
    project = find_project()
    written = gitlab.update_files(project, check=check)
    for name in written:
        click.echo(f"Wrote {name}")
    if not written:
        click.echo(f"{gitlab.JOBS_FILE} is up to date")
    if advice := gitlab.include_advice(project, check=check):
        click.echo(advice)


@command.command(context_settings=_PASS_ON)
@click.argument("args", nargs=-1, type=click.UNPROCESSED, metavar="SUITE [FLAGS]")
def run(args: tuple[str, ...]) -> int:
    """`harness run`, with the filter of a try.

    With the setting `why`, a red run is followed by `harness why`. The exit code stays the run's.

    \b
    Example:
      harness ci run cpu --python 3.12 --out harness-reports/py3.12/cpu/1
    """
    from harness.ci import steps
    from harness.cli.out_flag import clear_out, out_folder
    from harness.cli.run import command as run_command

    clear_out(out_folder(args))
    project = find_project()
    code = _call(run_command, "run", steps.run_args(project.root, gitlab.current_branch(), args))
    if code == Exit.CODE:
        from harness.ci import why

        why.after_red_run(gitlab.matrix_of(project), out_folder(args), gitlab.time_left)
    return code


@command.command()
@click.option("--nightly", is_flag=True, help="Expect the jobs of the nightly suites alone.")
def report(nightly: bool) -> int:
    """Merge the jobs' reports, and fail unless each test ran exactly once.

    \b
    Example:
      harness ci report
    """
    from harness.ci import steps
    from harness.reports import save, terminal

    project = find_project()
    out = project.root / names.MERGED_FOLDER
    save.clear(out)
    merged = steps.merge_reports(gitlab.matrix_of(project), gitlab.current_branch(), out, nightly)
    save.save_merged(merged, out)
    terminal.print_merged(merged, out)
    return merged.exit_code


@command.command(context_settings=_PASS_ON)
@click.argument("suite")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def bisect(suite: str, flags: tuple[str, ...]) -> int:
    """`harness bisect`, from the target to the merge that is checked out.

    If the merge was made for `bors why`, this runs `harness why` instead.

    \b
    Example:
      harness ci bisect cpu --python 3.12
    """
    from harness.ci import steps, why
    from harness.cli.run import command as run_command

    project, branch = find_project(), gitlab.current_branch()
    if not steps.asks_why(project.root, branch):
        from harness.cli.bisect import command as bisect_command

        args = steps.bisect_args(project.root, branch, suite, flags)
        return _call(bisect_command, "bisect", args)
    matrix = gitlab.matrix_of(project)

    def run_suite(out: Path) -> int:
        args = [suite, *flags, "--out", str(out), *matrix.jobs_of(suite).flags]
        return _call(run_command, "run", steps.run_args(project.root, branch, args))

    return why.on_request(matrix, run_suite, gitlab.time_left)


@command.command()
@url_option
@project_option
def propose(url: str | None, project: str | None) -> None:
    """Open or update the merge request for the locks of a scheduled bump.

    \b
    Example:
      harness ci propose
    """
    from harness.bot.propose import propose_bump
    from harness.forge.clone import Clone
    from harness.forge.gitlab import connect

    root = find_project().root
    forge = connect(url, project)
    click.echo(propose_bump(root, forge, lambda remote: Clone(root, remote)))


def _call(other: click.Command, name: str, args: list[str]) -> int:
    """Run another command of the harness in this process, and return its exit code."""
    return int(other.main(args, f"harness {name}", standalone_mode=False) or 0)
