"""The project's repository, through a bare clone. Nothing is checked out, so no code can run."""

import base64
import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.base import process
from harness.base.checkouts import cache_folder, init_repository
from harness.base.errors import InputError, MachineError
from harness.base.files import decode, read_bytes, shown
from harness.base.git import try_git
from harness.base.text import gist
from harness.forge.gitlab import Server
from harness.forge.interface import Home, Merge, Refused, Unavailable, User

OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
TIMEOUT = 1800.0
MAX_FILE_BYTES = 128 * 2**20

_REFUSAL = re.compile(r"\[remote rejected\]|error: 40[134]|Authentication failed|not allowed")
_RACE = re.compile(r"cannot lock|failed to update|Internal API|failed to lock", re.IGNORECASE)


class Clone:
    """The `Repository`."""

    def __init__(self, folder: Path, server: Server, home: Home, me: User) -> None:
        self.folder = folder
        # Not the address that the API gives: the token goes only to the server that was named.
        self._url = f"{server.url}/{home.path_with_namespace}.git"
        self._env = _variables(server, me)

    def _try(self, *args: str, stdin: str = "", **env: str) -> process.Finished:
        return try_git(self.folder, *args, env=self._env | env, stdin=stdin, timeout=TIMEOUT)

    def _git(self, *args: str, stdin: str = "", **env: str) -> str:
        done = self._try(*args, stdin=stdin, **env)
        if done.code:
            raise Unavailable(f"git {args[0]} failed: {gist(done.stderr, 400)}", "run again")
        return done.stdout.removesuffix("\n")

    def heads(self) -> dict[str, str]:
        pairs = (
            line.split("\t")
            for line in self._git("ls-remote", "--heads", self._url).split("\n")
            if line
        )
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}

    def obtain(self, commit: str, ref: str) -> bool:
        if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
            return False
        if self._has(commit):
            return True
        done = self._try("fetch", "-q", "--no-tags", self._url, f"+{ref}:{_local(ref)}")
        if done.code and "couldn't find remote ref" not in done.stderr:
            raise Unavailable(f"git fetch failed: {gist(done.stderr, 400)}", "run again")
        return self._has(commit)

    def _has(self, commit: str) -> bool:
        return not self._try("cat-file", "-e", f"{commit}^{{commit}}").code

    def read(self, commit: str, path: str) -> str | None:
        """Through a file, since its encoding is not known yet."""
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
        """`parent`, with one of its folders replaced by that under `source`."""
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
        tree = self._git("mktree", stdin=f"100644 blob {blob}\t{path}\n")
        return self.commit(tree, [parent] if parent else [], f"Update {path}", 0)

    def push(self, commit: str, branch: str, expect: str | None) -> None:
        ref = f"refs/heads/{branch}"
        lease = f"--force-with-lease={ref}:{expect or ''}"
        done = self._try("push", "--porcelain", "--no-verify", lease, self._url, f"{commit}:{ref}")
        if done.code == 0:
            # A ref keeps the commit from git's garbage collection, and later fetches small.
            self._try("update-ref", _local(ref), commit)
            return
        said = f"{done.stderr}\n{done.stdout}"
        if "stale info" in said:
            raise Unavailable(f"{branch} has moved meanwhile", "run only one bot for a project")
        message = f"the push to {branch} failed: {gist(said, 400)}"
        if _REFUSAL.search(said) and not _RACE.search(said):
            raise Refused(message, f"let the token's user push to {branch}")
        raise Unavailable(message, "run again")


def _local(ref: str) -> str:
    """Builds and requests share one name, so that refs do not pile up."""
    passing = re.fullmatch(r"refs/(merge-requests/.*|heads/bors/.*/.*)", ref)
    return f"refs/harness/{'latest' if passing else hashlib.sha256(ref.encode()).hexdigest()[:16]}"


def _variables(server: Server, me: User) -> dict[str, str]:
    """The token travels in git's environment: never in an address, an argument or a file."""
    secret = base64.b64encode(f"oauth2:{server.token}".encode()).decode()
    settings = {
        f"http.{server.url}/.extraHeader": f"Authorization: Basic {secret}",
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
    email = me.commit_email or f"{me.username}@users.noreply.invalid"
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": me.username, f"GIT_{role}_EMAIL": email}
    return env


@contextlib.contextmanager
def open_clone(server: Server, home: Home, me: User) -> Iterator[Clone]:
    """The clone is a cache: a bot that starts without it fetches what it needs."""
    import filelock

    _check_git()
    folder = cache_folder("bot", f"{server.url} {home.id}").with_suffix(".git")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder.with_suffix(".lock")).acquire(timeout=0)
    except filelock.Timeout:
        message = f"another bot on this machine is working for {home.path_with_namespace}"
        raise InputError(message, "stop one of them") from None
    with lock:
        init_repository(folder, bare=True)
        yield Clone(folder, server, home, me)


def _check_git() -> None:
    said = try_git(Path("/"), "--version").stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise MachineError(f"{said} can't merge without a checkout", f"install git {oldest}+")
