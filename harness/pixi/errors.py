"""Turns what a failed pixi printed into an error, whose type says who is at fault."""

import re
from collections.abc import Callable
from pathlib import Path

from harness.base.errors import HarnessError, InputError, MachineError
from harness.base.files import CHECK_DISKS
from harness.base.process import Finished, describe_exit
from harness.base.redact import MASK, redact
from harness.base.text import clean, excerpt, gist
from harness.config.pixi import PIXI_LOCK

_CHECK_NETWORK = "check the network and pixi's logins, then run again"
_RELOCK = "run `pixi lock`, and commit the file"

_URL = re.compile(r"\b([a-z][a-z0-9+]{1,15}://)(?:[^\s/]*@)?([^\s/?#'\"`)]*)([^\s'\"`)]*)")
_PACKAGE_FILE = re.compile(r"/[^/?#]+\.(?:conda|tar\.bz2|whl|tar\.gz|zip|json)(?=$|[?#:,])")
_NETWORK = (
    r"error sending request|Request failed after|dns error|Connection (?:refused|reset)|timed out"
    r"|Could not resolve host|Could not connect|error decoding response|certificate"
    r"|HTTP status (?:server error|client error \((?!404|410))"
)
#: pixi calls a lock out of date too if it could not get what it takes to check the lock.
_UNCHECKED = re.compile(rf"could not initialize the build.backend|{_NETWORK}")
#: For each pattern of pixi's words, who is at fault and what to do. The first match counts.
_CAUSES: tuple[tuple[str, type[HarnessError], str], ...] = (
    (r"requires pixi '|is newer than supported|unexpected argument", MachineError, "update pixi"),
    (
        r"No space left|quota exceeded|Read-only file system|os error 13\b",
        MachineError,
        CHECK_DISKS,
    ),
    (_NETWORK, MachineError, _CHECK_NETWORK),
    (r"could not initialize the build.backend", MachineError, _CHECK_NETWORK),
    (r"unknown environment", InputError, f"add it to pixi's manifest, or else {_RELOCK}"),
    (r"(?i)hash mismatch", InputError, "if you trust the new file, run `pixi update PACKAGE`"),
    (r"client error \(4(04|10)", InputError, "the locked file is gone; run `pixi update PACKAGE`"),
    (r"(?i)failed to build|build backend returned", InputError, "mend the package's build"),
    (r"(?i)failed to (load|parse|read) (the )?lock.?file", InputError, _RELOCK),
    (
        r"(?i)virtual.package|unsupported.platform|does not support '",
        MachineError,
        "use a machine that meets the environment's platforms and system requirements",
    ),
)


def read_error(done: Finished, root: Path, reads_manifest: Callable[[], bool]) -> HarnessError:
    """Return the error for a pixi that failed in the project at `root`.

    If its words tell nothing, `reads_manifest` is called to ask whether it can read the manifest.
    """
    text = masked(done.stderr).replace(f"{root}/", "")
    if done.code < 0:
        return MachineError(f"pixi ended with {describe_exit(done.code)}", "run again")
    if script := re.search(r"Failed to run activation script.*?Status: (.*?)\. Stdout", text):
        # The rest of pixi's words is a list of every variable with its value.
        message = f"an activation script of the pixi environment failed, with {gist(script[1])}"
        return InputError(message, "mend it; `pixi shell-hook` lists the scripts")
    words = re.split(r"(?m)^ ?Error: +(?:× )?", text, maxsplit=1)[-1]
    if re.match(r"lock.file (is )?not up.to.date", words):
        return _out_of_date(re.findall(r"(?m)^.*?\boutdated: (.* because .*)", text))
    message = f"pixi failed: {excerpt(words, 12, 18)}"
    for pattern, kind, fix in _CAUSES:
        if re.search(pattern, words):
            return kind(message, fix)
    if reads_manifest():
        return MachineError(message, "run again, or run `pixi install --locked` to see more")
    place = re.search(r"\[([^\s\]]+\.toml:\d+):\d+\]", words)
    return InputError(
        f"{place[1]}: {gist(words.splitlines()[0])}" if place else message,
        "correct pixi's manifest, or update pixi if the manifest is for a newer one",
    )


def _out_of_date(reasons: list[str]) -> HarnessError:
    stale = [reason for reason in reasons if not _UNCHECKED.search(reason)]
    if reasons and not stale:
        message = f"pixi can't check {PIXI_LOCK}: {gist(reasons[0].partition(' because ')[2], 400)}"
        return MachineError(message, _CHECK_NETWORK)
    cause = f": {gist(stale[0], 400)}" if stale else ""
    return InputError(f"{PIXI_LOCK} does not fit its manifest{cause}", _RELOCK)


def missing_scripts(stderr: str) -> tuple[str, ...]:
    """Return pixi's warnings of activation scripts that do not exist."""
    found = re.findall(r"Could not find activation scripts: (.*)", masked(stderr))
    return tuple(f"pixi found no activation script at {gist(one)}" for one in dict.fromkeys(found))


def masked(text: str) -> str:
    """Mask secrets, and cut each address down to its host and its package's file.

    A channel's token may be anywhere else in its address, and need not come from a variable.
    """

    def shortened(url: re.Match[str]) -> str:
        file = _PACKAGE_FILE.search(url[3])
        path = f"/{MASK}{file[0] if file else ''}" if url[3].strip("/") else ""
        return f"{url[1]}{url[2]}{path}"

    return redact(_URL.sub(shortened, clean(text)))
