"""Reads a project's own workflows, for what would go wrong beside the generated ones."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from harness.base.errors import InputError
from harness.base.files import read_text
from harness.ci import branches, names
from harness.config import CONFIG_NAME, GitHub


def check_callable(root: Path, name: str) -> None:
    """Raise for a workflow that ours could not call. GitHub would then start none of our jobs."""
    fix = "name a valid workflow that has 'workflow_call' under its 'on:'"
    if not (root / name).exists():
        cause = "does not exist"
    elif "workflow_call" not in _events(workflow := _mapping(_parse(read_text(root / name)))):
        cause = "can't be called"
    elif _needs_arguments(_mapping(_events(workflow)["workflow_call"])):
        cause, fix = "requires an input or a secret", "make those optional, since it is given none"
    elif any(map(_asks_for_more, [workflow, *_mapping(workflow.get("jobs")).values()])):
        cause = "asks for more than 'contents: read'"
        fix = "lower its 'permissions', since it runs the code of any request that is tried"
    else:
        return
    raise InputError(f"{CONFIG_NAME}: github.workflows names {name}, which {cause}", fix)


def check_required(settings: GitHub) -> None:
    """Raise for a pattern in `required` that no job can match. It would fail every build."""
    starts = [names.PREFIX, *(f"{name.rpartition('.')[0]} / " for name in settings.workflows)]
    for pattern in settings.required:
        fixed, star, _ = pattern.partition("*")
        if not any(fixed.startswith(one) or (star and one.startswith(fixed)) for one in starts):
            raise InputError(
                f"{CONFIG_NAME}: github.required has '{pattern}', which no job of a build matches",
                "list the job's file under 'workflows', and name the job like 'lint / ruff'",
            )


def runs_on_build_branches(text: str) -> bool:
    """Say whether a workflow starts when a user's token pushes the branch of a try."""
    events = _events(_mapping(_parse(text)))
    if "create" in events or "push" not in events:
        return "create" in events
    filters = _mapping(events["push"])
    if "branches" in filters:
        return _takes_try_branch(filters["branches"])
    if "branches-ignore" in filters:
        return not _takes_try_branch(filters["branches-ignore"])
    return not {"tags", "tags-ignore"} & set(filters)


def _parse(text: str) -> Any:
    """Return a file's value with every scalar as text, since `on` would otherwise be `True`."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _words(value: Any) -> list[str]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def _events(workflow: dict[str, Any]) -> dict[str, Any]:
    """Return the filters of each event that starts a workflow."""
    return _mapping(workflow.get("on")) or dict.fromkeys(_words(workflow.get("on")))


def _needs_arguments(call: dict[str, Any]) -> bool:
    declared = [one for key in ("inputs", "secrets") for one in _mapping(call.get(key)).values()]
    return any(str(_mapping(one).get("required")).lower() == "true" for one in declared)


def _asks_for_more(workflow_or_job: Any) -> bool:
    asked = _mapping(workflow_or_job).get("permissions") or {}
    if not isinstance(asked, dict):
        return True
    return any(
        level != "none" and (key, level) != ("contents", "read") for key, level in asked.items()
    )


def _takes_try_branch(patterns: Any) -> bool:
    """Say whether a branch filter takes a try's branch. The last pattern that fits decides."""
    branch, is_taken = f"{branches.TRY}1-1", False
    for pattern in _words(patterns):
        # A single star stops at a slash.
        is_deep = "**" in pattern or pattern.count("/") == branch.count("/")
        if is_deep and fnmatchcase(branch, pattern.removeprefix("!")):
            is_taken = not pattern.startswith("!")
    return is_taken
