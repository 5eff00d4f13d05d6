"""Turns a RUN that is the address of a pipeline or a job into a folder with its report."""

import re

import click


def localize(ref: str) -> str:
    """Return a RUN as it is, or for an address the folder that its report was downloaded to."""
    if not re.match(r"https?://", ref):
        return ref
    from harness.base.checkouts import cache_folder
    from harness.forge.choose import read_address
    from harness.forge.fetch import fetch_reports

    page = read_address(ref)
    folder = cache_folder("downloads", ref.encode(errors="replace"))
    click.echo(f"Downloading the report from {page.forge.traits.name}", err=True)
    fetch_reports(page.forge, page.pipeline, page.job, folder)
    return str(folder)
