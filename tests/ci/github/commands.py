"""Finds the workflow commands that GitHub's runner would obey in the output of a step."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

_KNOWN = {"error", "warning", "notice", "debug", "group", "endgroup", "echo", "stop-commands"}
_KNOWN |= {"add-mask", "add-matcher", "remove-matcher", "add-path"}
_KNOWN |= {"set-env", "set-output", "save-state"}
#: The runner still knows an older form, which may stand anywhere in a line.
_FORMS = (
    (r"\s*::([^ ]*?)(?: (.*?))?::(.*)", ",", "%0D|%0A|%25", "%0D|%0A|%25|%3A|%2C"),
    (r".*?##\[([^ \]]*)(?: ([^\]]*))?\](.*)", ";", "%0D|%0A|%25|%3B|%5D", "%0D|%0A|%25|%3B|%5D"),
)


@dataclass(frozen=True)
class Command:
    """One workflow command, with its escapes undone."""

    name: str
    properties: dict[str, str]
    data: str


def obeyed(*streams):
    """Return the commands that are obeyed in one step, other than those that stop and resume.

    The runner reads stdout and stderr at their own pace, so a stop in one does not cover the other.
    """
    found = []
    for stream in streams:
        resume = None
        for line in re.split(r"\r\n|[\r\n]", stream):
            if (command := _parse(line, {*_KNOWN, resume})) is None:
                continue
            if resume:
                resume = None if command.name == resume else resume
            elif command.name == "stop-commands":
                resume = command.data.lower()
            else:
                found.append(command)
    return found


def _parse(line, known):
    for pattern, separator, in_data, in_properties in _FORMS:
        if (found := re.fullmatch(pattern, line)) and found[1].lower() in known:
            pairs = [one.partition("=") for one in (found[2] or "").strip().split(separator)]
            properties = {key: _unescape(text, in_properties) for key, _, text in pairs if text}
            return Command(found[1].lower(), properties, _unescape(found[3], in_data))
    return None


def _unescape(text, escapes):
    return re.sub(escapes, lambda found: unquote(found[0]), text)
