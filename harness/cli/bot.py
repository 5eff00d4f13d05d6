"""`harness bot`, and the options by which other commands name a forge."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harness.base.errors import Exit
from harness.base.redact import redact
from harness.base.text import count, label

if TYPE_CHECKING:
    from harness.forge.values import Finding

F = TypeVar("F", bound=Callable[..., Any])


def forge_options(function: F) -> F:
    """Add the options that name a forge, its server and a project there."""
    project = "OWNER/NAME. Default: $GITHUB_REPOSITORY, $GITLAB_PROJECT or $CI_PROJECT_PATH."
    url = "The server. Default: $GITHUB_SERVER_URL, $GITLAB_URL or $CI_SERVER_URL."
    kinds, kind = click.Choice(["github", "gitlab"]), "Default: by the address and the variables."
    function = click.option("--project", metavar="PATH", help=project)(function)
    function = click.option("--url", metavar="URL", help=url)(function)
    return click.option("--forge", type=kinds, envvar="HARNESS_FORGE", help=kind)(function)


@click.command("bot")
@forge_options
@click.option("--target", metavar="BRANCH", help="Where requests land. Default: the project's.")
@click.option("--once", is_flag=True, help="Poll once, as from a scheduled pipeline.")
@click.option(
    "--interval",
    type=click.IntRange(1, 86400),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="The pause between polls.",
)
@click.option("--check", is_flag=True, help="Test the set-up, and change nothing.")
def command(
    forge: str | None,
    url: str | None,
    project: str | None,
    target: str | None,
    once: bool,
    interval: int,
    check: bool,
) -> int:
    """Obey `bors try` and `bors r+` on a project's pull or merge requests.

    The token is read from $GITHUB_TOKEN or $GITLAB_TOKEN. The bot keeps its state in the
    repository, so it can be stopped at any time and started anywhere.

    \b
    Example:
      harness bot --url https://github.com --project owner/name --check
    """
    from harness.bot.check import check as check_setup
    from harness.bot.poll import keep_polling, poll_once
    from harness.forge.choose import connect
    from harness.forge.clone import open_clone, open_scratch_clone

    server = connect(forge, url, project)
    if check:
        return _print_findings(check_setup(server, open_scratch_clone, target))
    if once:
        poll_once(server, open_clone, target, _log)
    else:
        keep_polling(server, open_clone, target, _log, interval)
    return Exit.OK


def _print_findings(findings: "Iterable[Finding]") -> Exit:
    """Print each finding as it comes, and return the exit code: 2 if any is a problem."""
    grades = []
    for finding in findings:
        grades.append(finding.grade.value)
        click.echo(redact(label(f"{grades[-1]:<8} {finding.topic:<11} {finding.message}")))
        if finding.fix:
            click.echo(redact(label(f"{'':<20} fix: {finding.fix}")))
    click.echo(", ".join(count(grades.count(grade), grade) for grade in ("problem", "warning")))
    return Exit.INPUT if "problem" in grades else Exit.OK


def _log(line: str) -> None:
    print(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), redact(line), flush=True)
