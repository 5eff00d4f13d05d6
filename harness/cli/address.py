"""Turns a RUN that is the address of a pipeline or a job into a folder with its report."""

import hashlib
import re

import click

from harness.base.files import cache_dir


def localize(ref: str) -> str:
    """Return a RUN as it is, or for an address the folder that its report was downloaded to."""
    if not re.match(r"https?://", ref):
        return ref
    from harness.forge.choose import read_address
    from harness.forge.fetch import fetch_reports

    page = read_address(ref)
    folder = (
        cache_dir() / "downloads" / hashlib.sha256(ref.encode(errors="replace")).hexdigest()[:16]
    )
    click.echo(f"Downloading the report from {page.forge.traits.name}", err=True)
    fetch_reports(page.forge, page.pipeline, page.job, folder)
    return str(folder)
