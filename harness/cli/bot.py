"""`harness bot`, and the options by which other commands name a forge."""

import time

import click

from harness.base.redact import redact

url_option = click.option(
    "--url", metavar="URL", help="The GitLab server. Default: $GITLAB_URL or $CI_SERVER_URL."
)
project_option = click.option(
    "--project", metavar="PATH", help="GROUP/NAME. Default: $GITLAB_PROJECT or $CI_PROJECT_PATH."
)


@click.command("bot")
@url_option
@project_option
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
def command(
    url: str | None, project: str | None, target: str | None, once: bool, interval: int
) -> None:
    """Obey `bors try` and `bors r+` on a GitLab project's merge requests.

    The token is read from $GITLAB_TOKEN, and needs the Maintainer role and the scope api. The
    bot keeps its state in GitLab, so it can be stopped at any time and started anywhere.

    \b
    Example:
      harness bot --url https://gitlab.example.org --project group/name
    """
    from harness.bot.poll import keep_polling, poll_once
    from harness.forge.clone import open_clone
    from harness.forge.gitlab import connect

    forge = connect(url, project)
    if once:
        poll_once(forge, open_clone, target, _log)
    else:
        keep_polling(forge, open_clone, target, _log, interval)


def _log(line: str) -> None:
    print(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), redact(line), flush=True)
