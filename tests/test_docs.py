"""The manual's `sh` blocks run, the commands of its `console` blocks parse, its links lead on."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from harness.cli.group import group
from tests.support.project import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def name(page):
    return page.name


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES[1:] if blocks(page, "sh")], ids=name)
def test_the_commands_run_in_an_adopted_project(project, index, page):
    project.env.update(index.env, PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    project.write("noxfile.py", "from harness.sessions import register\nregister(__file__)\n")
    project.add_test("def test_a(): pass\ndef test_b(): pass")
    assert project.harness("lock").code == 0
    project.commit()
    assert project.harness("run", "cpu").code == 0
    done = subprocess.run(
        ["bash", "-exc", "\n".join(blocks(page, "sh"))],
        cwd=project.root,
        env=project.environ(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_commands_use_only_flags_that_exist(page):
    text = "".join(blocks(page, "console") + blocks(page, "sh"))
    for line in re.findall(r"^(?:\$ )?harness (.*)", text, re.M):
        words, command = shlex.split(line, comments=True), group
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        ours = words[: words.index("--")] if "--" in words else words
        known = {flag for param in command.params for flag in param.opts}
        assert {word.partition("=")[0] for word in ours if re.match(r"--?\w", word)} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
