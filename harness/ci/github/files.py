"""Writes the text of the workflows, and keeps a project's files in step with it."""

import re
from textwrap import indent

from harness.base.errors import InputError
from harness.base.files import read_text, write_all
from harness.ci.github.own import check_callable, check_required
from harness.ci.github.steps import PINS
from harness.ci.github.workflows import FOLDER, render
from harness.ci.yaml_text import HEADER, Yaml, dump
from harness.config import CONFIG_NAME, Project

#: actionlint refuses the label of a self-hosted runner unless this file lists it.
LABELS_FILE = ".github/actionlint.yaml"
_HOSTED_LABEL = re.compile(r"(ubuntu|windows|macos)-(latest|[\d.]+(-arm)?)|self-hosted|.*\$\{\{.*")
_WHY_SAFE = "  # zizmor: ignore[dangerous-triggers] It uses nothing of the run that started it."


def render_files(project: Project) -> dict[str, str]:
    """Return the text of each generated file, by its path. It depends on the config alone."""
    rendered = render(project)
    files = {f"{FOLDER}/{name}": _text(one) for name, one in rendered.items()}
    jobs = [job for workflow in rendered.values() for job in workflow["jobs"].values()]
    labels = {label for job in jobs for label in job.get("runs-on", ())}
    if own := sorted(label for label in labels if not _HOSTED_LABEL.fullmatch(label)):
        files[LABELS_FILE] = HEADER + dump({"self-hosted-runner": {"labels": own}})
    return files


def _text(workflow: Yaml) -> str:
    head = dump({key: value for key, value in workflow.items() if key != "jobs"})
    head = head.replace(
        "\n'on':\n", f"\non:{_WHY_SAFE if 'workflow_run' in workflow['on'] else ''}\n"
    )
    jobs = "\n".join(indent(dump({key: job}), "  ") for key, job in workflow["jobs"].items())
    for action, (commit, release) in PINS.items():
        jobs = jobs.replace(f"uses: {action}@{commit}\n", f"uses: {action}@{commit}  # {release}\n")
    return f"{HEADER}{head}\njobs:\n{jobs}"


def wanted_files(project: Project) -> dict[str, str]:
    """Return the files that a project should have. Its own settings for actionlint are left be."""
    wanted = render_files(project) if project.config.github else {}
    settings = project.root.glob(f"{LABELS_FILE.removesuffix('yaml')}y*ml")
    if any(not read_text(path).startswith(HEADER) for path in settings):
        wanted.pop(LABELS_FILE, None)
    return wanted


def update_files(project: Project, *, check: bool) -> list[str]:
    """Write the files that are out of step, delete those no longer needed, and name all of them.

    With `check`, raise instead. A file of the user's own is never overwritten or deleted.
    """
    root = project.root
    wanted = wanted_files(project)
    paths = [*(root / FOLDER).glob("harness*.yml"), *root.glob(LABELS_FILE)]
    present = {path.relative_to(root).as_posix(): read_text(path) for path in sorted(paths)}
    ours = {name: text for name, text in present.items() if text.startswith(HEADER)}
    for name in wanted:
        if present.get(name) and name not in ours:
            raise InputError(f"{name} was not written by `harness ci`", "rename it or delete it")
    if settings := project.config.github:
        check_required(settings)
        for name in settings.workflows:
            check_callable(root, f"{FOLDER}/{name}")
    outdated = {name: text for name, text in wanted.items() if ours.get(name) != text}
    unwanted = [name for name in ours if name not in wanted]
    if check and (outdated or unwanted):
        name = [*outdated, *unwanted][0]
        state = f"is out of step with {CONFIG_NAME}" if name in present else "does not exist"
        raise InputError(f"{name} {state}", "harness ci")
    write_all({root / name: text for name, text in outdated.items()})
    for name in unwanted:
        (root / name).unlink()
    return [*outdated, *unwanted]
