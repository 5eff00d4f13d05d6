"""The `Repository` for any forge, through a clone. Nothing is checked out, so no code can run."""

import base64
import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from harness.base import process
from harness.base.checkouts import cache_folder, init_repository
from harness.base.errors import InputError, MachineError
from harness.base.files import decode, read_bytes, shown
from harness.base.git import try_git
from harness.base.text import gist
from harness.forge.interface import Refused, Unavailable
from harness.forge.values import Merge, Remote

#: The first git that has `merge-tree --write-tree`.
OLDEST_GIT = (2, 38)
TIMEOUT = 1800.0
MAX_FILE_BYTES = 128 * 2**20

#: What git says of a push that is forbidden. The forge adds its own words.
_REFUSAL_WORDS = (
    "[remote rejected]",
    "error: 401",
    "error: 403",
    "error: 404",
    "Authentication failed",
)
#: What it says besides, in any case of letters, if the push only met a race or an outage.
_OUTAGE_WORDS = ("cannot lock", "failed to update", "failed to lock")


class Clone:
    """A local repository that fetches from a remote and pushes to it.

    `Repository` documents the methods. The folder need not be bare, but its work tree, its index
    and its branches are never touched.
    """

    def __init__(self, folder: Path, remote: Remote) -> None:
        self.folder = folder
        self._remote = remote
        self._url = remote.url
        self._env = _git_variables(remote)

    def _try(self, *args: str, stdin: str = "", **env: str) -> process.Finished:
        """Run git with the remote's credentials, and return how it ended."""
        return try_git(self.folder, *args, env=self._env | env, stdin=stdin, timeout=TIMEOUT)

    def _git(self, *args: str, stdin: str = "", **env: str) -> str:
        """Return the output of a git command, or raise `Unavailable` if it fails."""
        done = self._try(*args, stdin=stdin, **env)
        if done.code:
            raise Unavailable(f"git {args[0]} failed: {gist(done.stderr, 400)}", "run again")
        return done.stdout.removesuffix("\n")

    def heads(self) -> dict[str, str]:
        lines = self._git("ls-remote", "--heads", self._url).split("\n")
        pairs = (line.split("\t") for line in lines if line)
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}

    def fetch(self, commit: str, ref: str) -> bool:
        if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
            return False
        if self._has(commit):
            return True
        done = self._try("fetch", "-q", "--no-tags", self._url, f"+{ref}:{_local_ref(ref)}")
        if done.code and "couldn't find remote ref" not in done.stderr:
            raise Unavailable(f"git fetch failed: {gist(done.stderr, 400)}", "run again")
        return self._has(commit)

    def _has(self, commit: str) -> bool:
        return not self._try("cat-file", "-e", f"{commit}^{{commit}}").code

    def read(self, commit: str, path: str) -> str | None:
        # The text comes through a file, since its encoding is not known yet.
        done = self._try("unpack-file", f"{commit}:{path}")
        if done.code:
            return None
        copy = self.folder / done.stdout.strip()
        try:
            return decode(read_bytes(copy, MAX_FILE_BYTES), path).text
        finally:
            copy.unlink()

    def contains(self, commit: str, ancestor: str) -> bool:
        return not self._try("merge-base", "--is-ancestor", ancestor, commit).code

    def changed_files(self, old: str, new: str) -> list[str]:
        flags = ("-r", "--name-only", "--no-renames", "-z")
        return self._git("diff-tree", *flags, old, new).split("\0")[:-1]

    def merge(self, ours: str, theirs: str) -> Merge:
        flags = ("--write-tree", "--name-only", "--no-messages", "-z")
        done = self._try("merge-tree", *flags, ours, theirs)
        if "unrelated histories" in done.stderr:
            return Merge(None, ("(they have no commit in common)",))
        if done.code > 1 or not done.stdout:
            raise Unavailable(f"git can't merge {theirs[:10]}: {gist(done.stderr)}", "run again")
        tree, *files = done.stdout.rstrip("\0").split("\0")
        if done.code:
            return Merge(None, tuple(files))
        return Merge(self.commit(tree, [ours, theirs], "Merge", 0))

    def commit(self, like: str, parents: Sequence[str], message: str, when: float) -> str:
        flags = [word for parent in parents for word in ("-p", parent)]
        text = message.rstrip() + "\n"
        names = ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE") if when else ()
        dates = dict.fromkeys(names, f"@{when:.0f} +0000")
        return self._git("commit-tree", *flags, f"{like}^{{tree}}", stdin=text, **dates)

    def commit_folder(self, parent: str, source: Path, folder: str, message: str) -> str:
        if not (source / folder).is_dir():
            raise InputError(f"{shown(source / folder)} does not exist", f"copy {folder} there")
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(source)}
            self._git("read-tree", parent, **env)
            self._git("add", "--all", "--force", "--", f":/{folder}", **env)
            return self.commit(self._git("write-tree", **env), [parent], message, 0)

    def author(self, commit: str) -> str:
        return self._git("show", "-s", "--no-show-signature", "--format=%an", commit)

    def commit_file(self, parent: str | None, path: str, text: str) -> str:
        blob = self._git("hash-object", "-w", "--stdin", stdin=text)
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            if parent:
                self._git("read-tree", parent, **env)
            entry = f"100644,{blob},{path}"
            self._git("update-index", "--add", "--replace", "--cacheinfo", entry, **env)
            tree = self._git("write-tree", **env)
        return self.commit(tree, [parent] if parent else [], f"Update {path}", 0)

    def push(self, commit: str, branch: str, expect: str | None) -> None:
        ref = f"refs/heads/{branch}"
        lease = f"--force-with-lease={ref}:{expect or ''}"
        done = self._try("push", "--porcelain", "--no-verify", lease, self._url, f"{commit}:{ref}")
        if done.code == 0:
            # A ref keeps the commit from git's garbage collection, and later fetches small.
            self._try("update-ref", _local_ref(ref), commit)
        else:
            self._raise_for_push(done, branch)

    def check_push(self, commit: str, branch: str) -> None:
        flags = ("--dry-run", "--force", "--porcelain", "--no-verify")
        done = self._try("push", *flags, self._url, f"{commit}:refs/heads/{branch}")
        if done.code:
            self._raise_for_push(done, branch)

    def _raise_for_push(self, done: process.Finished, branch: str) -> NoReturn:
        said = f"{done.stderr}\n{done.stdout}"
        if "stale info" in said:
            raise Unavailable(f"{branch} has moved meanwhile", "run only one bot for a project")
        message = f"the push to {branch} failed: {gist(said, 400)}"
        if self._is_refusal(said):
            raise Refused(message, f"let the token's user push to {branch}")
        raise Unavailable(message, "run again")

    def _is_refusal(self, said: str) -> bool:
        """Say whether the output of a failed push means that another would fail as well."""
        refusals = (*_REFUSAL_WORDS, *self._remote.refusal_words)
        outages = (*_OUTAGE_WORDS, *self._remote.outage_words)
        is_outage = any(words.lower() in said.lower() for words in outages)
        return not is_outage and any(words in said for words in refusals)


def _local_ref(ref: str) -> str:
    """Return the ref that keeps what was fetched from `ref`, or pushed to it.

    Requests and the branches of builds come and go, and share one so that refs do not pile up.
    """
    if not ref.startswith("refs/heads/") or re.fullmatch(r"refs/heads/bors/.*/.*", ref):
        return "refs/harness/latest"
    return f"refs/harness/{hashlib.sha256(ref.encode()).hexdigest()[:16]}"


def _git_variables(remote: Remote) -> dict[str, str]:
    """Return the environment that gives git the token, its settings and the author of commits.

    The token travels there so that it is never in an address, an argument or a file.
    """
    secret = base64.b64encode(f"{remote.login}:{remote.token}".encode()).decode()
    settings = {
        f"http.{remote.server}/.extraHeader": f"Authorization: Basic {secret}",
        "http.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "300",
        "credential.helper": "",
        "core.hooksPath": os.devnull,
        "gc.autoDetach": "false",
        "fetch.recurseSubmodules": "false",
        # A pack arrives whole or not at all, so a commit that is here has its files too.
        "fetch.unpackLimit": "1",
    }
    given = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    env = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_ASKPASS": "", "SSH_ASKPASS": ""}
    for index, (key, value) in enumerate(settings.items(), first):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    email = remote.user.email or f"{remote.user.name}@users.noreply.invalid"
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": remote.user.name, f"GIT_{role}_EMAIL": email}
    return env


@contextlib.contextmanager
def open_clone(remote: Remote) -> Iterator[Clone]:
    """Yield a bare clone of a remote, which no other process uses meanwhile.

    It is only a cache: a bot that starts without it fetches what it needs.
    """
    import filelock

    _check_git_version()
    folder = cache_folder("bot", f"{remote.server} {remote.project.id}").with_suffix(".git")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder.with_suffix(".lock")).acquire(timeout=0)
    except filelock.Timeout:
        message = f"another bot on this machine is working for {remote.project.path}"
        raise InputError(message, "stop one of them") from None
    with lock:
        init_repository(folder, bare=True)
        yield Clone(folder, remote)


@contextlib.contextmanager
def open_scratch_clone(remote: Remote) -> Iterator[Clone]:
    """Yield a bare clone that is deleted afterwards, and so is in no running bot's way."""
    _check_git_version()
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        init_repository(Path(folder), bare=True)
        yield Clone(Path(folder), remote)


def _check_git_version() -> None:
    said = try_git(Path("/"), "--version").stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise MachineError(f"{said} can't merge without a checkout", f"install git {oldest}+")
