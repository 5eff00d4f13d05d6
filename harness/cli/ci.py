"""`harness ci`."""

import click

from harness.base.errors import InputError
from harness.base.files import read_text, write_all
from harness.base.git import git
from harness.ci.gitlab import CI_FILE, HEADER, INCLUDE, JOBS_FILE, includes_jobs, render_jobs
from harness.ci.plan import BISECTED, BUMPED, MERGED, REPORTS
from harness.cli.bot import project_option, url_option
from harness.config import CONFIG_NAME, find_project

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
    jobs, main = project.root / JOBS_FILE, project.root / CI_FILE
    wanted, present = render_jobs(project), read_text(jobs) if jobs.exists() else None
    if present and not present.startswith(HEADER):
        raise InputError(f"{JOBS_FILE} was not written by `harness ci`", "rename it or delete it")
    missing = {} if present == wanted else {jobs: wanted}
    missing |= {} if main.exists() else {main: INCLUDE}
    if check and missing:
        path = next(iter(missing))
        state = f"is out of step with {CONFIG_NAME}" if path.exists() else "does not exist"
        raise InputError(f"{path.relative_to(project.root)} {state}", "harness ci")
    write_all(missing)
    for path in missing:
        click.echo(f"Wrote {path.relative_to(project.root)}")
    if not missing:
        click.echo(f"{JOBS_FILE} is up to date")
    if not includes_jobs(read_text(main)):
        problem = f"{CI_FILE} does not include {JOBS_FILE}"
        if check:
            raise InputError(problem, f"add '- local: {JOBS_FILE}' under its 'include:'")
        click.echo(f"{problem}. Add:\n\n{INCLUDE}")


@command.command(context_settings=_PASS_ON)
@click.argument("args", nargs=-1, type=click.UNPROCESSED, metavar="SUITE [FLAGS]")
def run(args: tuple[str, ...]) -> int:
    """`harness run`, with the filter of a try.

    \b
    Example:
      harness ci run cpu --python 3.12 --out harness-reports/py3.12/cpu/1
    """
    from harness.ci import job
    from harness.cli.run import command as run_command

    return _call(run_command, "run", job.with_filter(find_project(), args))


@command.command()
def report() -> int:
    """Merge the jobs' reports, and fail unless each test ran exactly once.

    \b
    Example:
      harness ci report
    """
    from harness.ci import job
    from harness.reports import save, terminal
    from harness.runs import store
    from harness.runs.merge import merge_runs

    project = find_project()
    folder, out = project.root / REPORTS, project.root / MERGED
    runs = store.load_runs(None, [str(folder)], out=out) if any(folder.rglob(store.REPORT)) else []
    merged = merge_runs(runs, job.expected(project))
    save.save_merged(merged, out)
    terminal.print_merged(merged, out)
    return merged.exit_code


@command.command(context_settings=_PASS_ON)
@click.argument("suite")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def bisect(suite: str, flags: tuple[str, ...]) -> int:
    """`harness bisect`, from the target to the merge that is checked out.

    \b
    Example:
      harness ci bisect cpu --python 3.12
    """
    from harness.ci import job
    from harness.cli.bisect import command as bisect_command

    project = find_project()
    good, bad = git(project.root, "rev-parse", "HEAD^1", "HEAD").split()
    ends = ("--good", good, "--bad", bad, "--suite", suite, "--out", str(project.root / BISECTED))
    return _call(bisect_command, "bisect", job.with_filter(project, (*ends, *flags)))


@command.command()
@url_option
@project_option
def propose(url: str | None, project: str | None) -> None:
    """Open or update the merge request for the locks of a scheduled bump.

    \b
    Example:
      harness ci propose
    """
    from harness.bot.propose import propose as propose_bump
    from harness.forge.gitlab import find_server

    root = find_project().root
    click.echo(propose_bump(root, root / BUMPED, find_server(url, project)))


def _call(other: click.Command, name: str, args: list[str]) -> int:
    return int(other.main(args, f"harness {name}", standalone_mode=False) or 0)
