"""`harness ci`, which writes the CI jobs, and the commands that those jobs run."""

from pathlib import Path

import click

from harness.base.errors import Exit, InputError
from harness.ci import forges, gitlab, names
from harness.cli.bot import forge_options
from harness.config import find_project

_PASS_ON = {"ignore_unknown_options": True, "allow_interspersed_args": False}


@click.group("ci", invoke_without_command=True)
@click.option("--check", is_flag=True, help="Write nothing; exit 2 if the jobs are out of date.")
@click.pass_context
def command(context: click.Context, check: bool) -> None:
    """Write the CI jobs for harness.yaml: for GitHub, GitLab or both.

    They go to .github/workflows/harness*.yml and .gitlab/harness.yml. The commands below are what
    those jobs run.

    \b
    Example:
      harness ci --check
    """
    if context.invoked_subcommand:
        return
    from harness.ci.github import files as github
    from harness.ci.github.workflows import FOLDER

    project = find_project()
    written = github.update_files(project, check=check)
    if project.config.github and not written:
        click.echo(f"{FOLDER} is up to date")
    if forges.has_gitlab(project):
        written += (for_gitlab := gitlab.update_files(project, check=check))
        if not for_gitlab:
            click.echo(f"{gitlab.JOBS_FILE} is up to date")
    for name in written:
        click.echo(f"{'Wrote' if (project.root / name).exists() else 'Deleted'} {name}")
    for section in filter(None, (project.config.github, project.config.gitlab)):
        source = section.install or ""
        if source.endswith(".whl") and ":" not in source and not (project.root / source).exists():
            click.echo(f"warning: the jobs install {source}, which does not exist", err=True)
    if forges.has_gitlab(project) and (advice := gitlab.include_advice(project, check=check)):
        click.echo(advice)


@command.command(context_settings=_PASS_ON)
@click.argument("args", nargs=-1, type=click.UNPROCESSED, metavar="SUITE [FLAGS]")
def run(args: tuple[str, ...]) -> int:
    """`harness run`, with the filter and the sanitizer of a try.

    With the setting `why`, a red run is followed by `harness why`. The exit code stays the run's.

    \b
    Example:
      harness ci run cpu --python 3.12 --out harness-reports/py3.12/cpu/1
    """
    from harness.ci import deadline, steps
    from harness.cli.out_flag import clear_out, named_out, out_folder
    from harness.cli.run import command as run_command

    clear_out(out_folder(args))
    project, out = find_project(), named_out(args)
    job = forges.running_job(project)
    narrowed = steps.run_args(project, job.branch, args)
    code = deadline.run_in_time(lambda: _call(run_command, "run", narrowed), out, job.time_left)
    if code == Exit.CODE:
        from harness.ci import why

        why.after_red_run(job.matrix, out, job.time_left)
    return code


@command.command()
@click.option("--watched", "only", flag_value="watched", help="Expect the watched suites alone.")
@click.option("--nightly", "only", flag_value="nightly", help="Expect the nightly suites alone.")
@click.option("--gpu", "only", flag_value="gpu", help="Expect the GPU suites alone.")
def report(only: str | None) -> int:
    """Merge the jobs' reports, and fail unless each test ran exactly once.

    \b
    Example:
      harness ci report
    """
    from harness.ci import steps
    from harness.reports import save, terminal

    project = find_project()
    job, out = forges.running_job(project), project.root / names.MERGED_FOLDER
    save.clear(out)
    merged = steps.merge_reports(job.matrix, job.branch, out, only)
    save.save_merged(merged, out)
    terminal.print_merged(merged, out)
    return merged.exit_code


@command.command()
def annotate() -> None:
    """Show the merged report on GitHub: as the job's summary, and on the failing lines.

    \b
    Example:
      harness ci annotate
    """
    from harness.ci.github import annotations
    from harness.runs import store
    from harness.runs.merge import merge_runs

    merged = merge_runs(store.load_runs(None, [str(find_project().root / names.MERGED_FOLDER)]))
    annotations.write_summary(merged)
    for line in annotations.commands(merged):
        click.echo(line)


@command.command(context_settings=_PASS_ON)
@click.argument("suite")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def bisect(suite: str, flags: tuple[str, ...]) -> int:
    """`harness bisect`, from the target to the merge that is checked out.

    If the merge was made for `bors why` or `bors bench`, this runs that command instead.

    \b
    Example:
      harness ci bisect cpu --python 3.12
    """
    from harness.ci import steps, trailers, why
    from harness.cli.run import command as run_command

    project = find_project()
    job = forges.running_job(project)
    matrix, branch = job.matrix, job.branch
    if steps.asks_for(trailers.BENCH, project.root, branch):
        from harness.cli.bench import command as bench_command

        return _call(bench_command, "bench", steps.bench_args(project, branch, suite, flags))
    if not steps.asks_for(trailers.WHY, project.root, branch):
        from harness.cli.bisect import command as bisect_command

        args = steps.bisect_args(matrix, branch, suite, flags)
        return _call(bisect_command, "bisect", args)

    def run_suite(out: Path) -> int:
        args = [suite, *flags, "--out", str(out), *matrix.jobs_of(suite).flags]
        return _call(run_command, "run", steps.run_args(project, branch, args))

    return why.on_request(matrix, run_suite, job.time_left)


@command.command()
@forge_options
def propose(forge: str | None, url: str | None, project: str | None) -> None:
    """Open or update the request for the locks of a scheduled bump.

    \b
    Example:
      harness ci propose
    """
    from harness.bot.propose import fetch_bump, propose_bump
    from harness.forge.choose import connect
    from harness.forge.clone import Clone

    here, server = find_project(), connect(forge, url, project)
    pipeline = forges.running_job(here).pipeline
    if pipeline and not (here.root / names.BUMP_FOLDER).exists():
        fetch_bump(here, server, pipeline)
    click.echo(propose_bump(here.root, server, lambda remote: Clone(here.root, remote)))


@command.command()
@forge_options
def watch(forge: str | None, url: str | None, project: str | None) -> None:
    """Open, update or close the issue for this pipeline's watched suites.

    \b
    Example:
      harness ci watch
    """
    from harness.bot.watch import keep_issue
    from harness.forge.choose import connect

    job = forges.running_job(find_project())
    if job.pipeline is None:
        fix = "let the schedule of the watched suites run it"
        raise InputError("`harness ci watch` is not in a CI job, and so has no pipeline", fix)
    click.echo(keep_issue(connect(forge, url, project), job.matrix, job.pipeline))


def _call(other: click.Command, name: str, args: list[str]) -> int:
    """Run another command of the harness in this process, and return its exit code."""
    return int(other.main(args, f"harness {name}", standalone_mode=False) or 0)
