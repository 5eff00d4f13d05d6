"""uv's failures as typed errors. This is the only module that knows how uv words them."""

import re

from packaging.utils import canonicalize_name

from harness.base import process
from harness.base.errors import MachineError
from harness.base.files import CHECK_DISKS

MAX_MESSAGE_LINES = 40

_OUT_OF_RESOURCES = re.compile(
    r"No space left on device|Disk quota exceeded|Read-only file system|File too large"
    r"|Too many open files|Cannot allocate memory|Killed signal terminated|SIGKILL"
    r"|No usable temporary directory"
)
#: These count only in uv's own words, since a build may try to write where it should not.
_CANNOT_WRITE = re.compile(
    r"(Permission denied|Operation not permitted|Input/output error) \(os error"
    r"|Failed to (write to|read from|initialize) (the \w+ )?cache|Out of diskspace"
)
_LOGIN_REFUSED = (
    r"\b40[137] (Unauthorized|Forbidden|Proxy)|lack of valid authentication"
    r"|Authentication failed|could not read Username|Permission denied \(publickey"
)
_OFFLINE = "with no index, `harness run` still works with --wheels DIR or --use-installed"
#: Each has uv's wording, the cause in ours, and the remedy. The first that matches wins.
_NETWORK_FAULTS = (
    (
        r"network (was|is) disabled|Network connectivity is disabled",
        "uv is set to be offline, and its cache lacks a package",
        f"unset UV_OFFLINE; {_OFFLINE}",
    ),
    (
        r"Failed to fetch:|error sending request|HTTP status (server|client) error|Request failed"
        r"|error decoding response|network timeout|Could not resolve host|unable to access"
        r"|Could not read from remote repository|fatal: repository \S+ not found"
        r"|Connection (refused|reset|timed out)|Received some unexpected|Unsupported `Content-Type",
        "the index or repository does not answer",
        f"check the network and the address, then run again; {_OFFLINE}",
    ),
)
_ANY_REFUSAL = re.compile(
    r"No solution found|Failed to (download and )?build|Failed to parse|Couldn't parse"
    r"|Hash mismatch|conflicting URLs|URL dependenc|Git operation failed|Distribution not found"
    r"|does not match given name|The wheel is invalid|not compatible with|is incompatible"
    r"|unsupported schema version|with the declared conflicts|build backend returned an error"
)
_PACKAGE = re.compile(
    r"(?:Failed to [a-z ]+ `|Hash mismatch for `|Because (?:there is no version of "
    r"|there are no versions of |the current Python .*? and |only |all versions of )?)"
    r"([A-Za-z0-9][\w.-]*)"
)
_NO_WHEEL = re.compile(
    r"[Ww]heels are required for `([\w.-]+)`|([\w.-]+)==\S+ has no usable wheels"
)


class Refusal(Exception):
    """uv worked, but what it was asked for can't be had.

    The error's text is uv's own, with secrets masked. It is for people: to decide something, use
    the subclasses and their attributes.
    """

    @property
    def package(self) -> str:
        """The package that uv names first, or "" if it names none."""
        match = _PACKAGE.search(str(self))
        return canonicalize_name(match[1]) if match else ""

    @property
    def may_be_stale(self) -> bool:
        """Whether an outdated copy of an index's page or file could be the cause."""
        return isinstance(self, HashMismatch) or not isinstance(self, PackageFailed)


class WheelMissing(Refusal):
    """Only wheels were allowed, and some packages have none."""

    @property
    def packages(self) -> set[str]:
        """The packages that would have to be built."""
        return {first or second for first, second in _NO_WHEEL.findall(str(self))}


class PackageFailed(Refusal):
    """One release could not be downloaded, built or read."""

    @property
    def version(self) -> str:
        """The version of that release, or "" if uv does not name it."""
        match = re.search(r"Failed to [a-z ]+ `[\w.-]+==([^`\s]+)`", str(self))
        return match[1] if match else ""


class GitFailed(PackageFailed):
    """A git repository, or the branch, tag or commit that was asked of it, was not found."""


class ConflictingUrls(Refusal):
    """Two requirements give different URLs for one package."""


class _ReleaseHasConflictingUrl(ConflictingUrls, PackageFailed):
    """One of the two URLs is required by a release, and uv names that release as having failed."""


class HashMismatch(PackageFailed):
    """A file has none of the hashes that were asked for."""

    @property
    def computed(self) -> str:
        """The hash that the file does have, like `sha256:…`."""
        return "".join(str(self).rpartition("Computed:")[2].split()[:1])


#: The first that matches wins, since uv wraps most causes in a "Failed to ...".
_REFUSALS: tuple[tuple[str | re.Pattern[str], type[Refusal]], ...] = (
    (_NO_WHEEL, WheelMissing),
    ("Git operation failed", GitFailed),
    (r"(?s)Failed to.*conflicting URLs", _ReleaseHasConflictingUrl),
    ("conflicting URLs", ConflictingUrls),
    ("Hash mismatch", HashMismatch),
    ("Failed to|build backend returned an error", PackageFailed),
)


def read_error(stderr: str, code: int) -> Exception:
    """Turn what a failed uv printed into a `Refusal` or a `MachineError`.

    Only wording that we know counts as a refusal, since a bisection takes one for evidence.
    """
    start = re.search(r"^\s*(error:|×)", stderr, re.MULTILINE)
    text = stderr[start.start() if start else 0 :].strip().removeprefix("error: ")
    # This advice is about a flag of uv's that no suite can set.
    text = re.sub(r" Consider using `exclude-newer-package`.*", "", text)
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    if len(lines) > MAX_MESSAGE_LINES:
        lines[5 : 5 - MAX_MESSAGE_LINES] = ["..."]
    shown = "\n  ".join(lines)
    if _OUT_OF_RESOURCES.search(text):
        message = f"this machine is out of disk space or memory:\n  {shown}"
        return MachineError(message, "free some, then run again")
    # What a build printed may tell of a download of its own, which is that release's problem.
    own_words = re.split(r"\[std(?:out|err)\]", text)[0]
    if _CANNOT_WRITE.search(own_words):
        return MachineError(f"uv can't use one of its files:\n  {shown}", CHECK_DISKS)
    if re.search(_LOGIN_REFUSED, own_words):
        message = f"the index or repository refused the credentials:\n  {shown}"
        return MachineError(message, "check the address and its credentials")
    for pattern, cause, fix in _NETWORK_FAULTS:
        if re.search(pattern, own_words):
            return MachineError(f"{cause}:\n  {shown}", fix)
    if code > 0 and _ANY_REFUSAL.search(text):
        return _refusal(shown)
    return MachineError(f"uv failed with {process.describe_exit(code)}:\n  {shown}", "run again")


def _refusal(text: str) -> Refusal:
    kinds = (kind for pattern, kind in _REFUSALS if re.search(pattern, text))
    return next(kinds, Refusal)(text)
