"""A double's git repository. Both kinds have the same methods."""

import hashlib
import subprocess
from dataclasses import dataclass
from functools import cache

# A forge checks a push in this hook too, so that git reports `[remote rejected]`. A file in the
# folder `GUARDED` may be pushed only as some branch has it already.
HOOK = """#!/bin/sh
refuse() { echo "$SPEAKER: $1" >&2; exit 1; }
[ -z "$DENIED" ] || refuse "$DENIED"
while read old new ref; do
  case " $NO_FORCE " in *" $ref "*) git merge-base --is-ancestor $old $new ||
    refuse "You are not allowed to force push code to a protected branch."
  esac
  [ -n "$GUARDED" ] && files=$(git ls-tree -r $new $GUARDED) && [ -n "$files" ] || continue
  known=$(for tip in $(git rev-parse --branches); do git ls-tree -r $tip $GUARDED; done)
  if echo "$files" | grep -qvxF "$known"; then refuse "$GUARDED_WORDS"; fi
done
"""


class RealRepo:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "-q", "--bare", "-b", "main", "--template=")
        with (folder / "config").open("a") as config:
            config.write("[receive]\nhideRefs = refs/merge-requests\nhideRefs = refs/pull\n")
            config.write("autogc = false\n")
        (folder / "hooks").mkdir()
        (folder / "hooks/pre-receive").write_text(HOOK)
        (folder / "hooks/pre-receive").chmod(0o755)
        self.files, self.message = cache(self._files), cache(self._message)

    def git(self, *args, stdin=None):
        command = ["git", "-C", self.folder, *args]
        return subprocess.run(command, input=stdin, check=True, capture_output=True).stdout

    def ref(self, name):
        path = self.folder / name
        return path.read_text().strip() if path.is_file() else None

    def set_ref(self, name, sha):
        path = self.folder / name
        if sha is None:
            self.git("update-ref", "-d", name)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{sha}\n")

    def heads(self):
        root = self.folder / "refs/heads"
        names = [str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()]
        return {name: self.ref(f"refs/heads/{name}") for name in names}

    def commit(self, parent, changes, message):
        """Make a commit on no branch. A file whose text is None is deleted."""

        def data(text):
            return f"data {len(text.encode(errors='surrogateescape'))}\n{text}\n"

        script = "commit refs/scratch\ncommitter Tests <tests@example.invalid> now\n"
        script += data(message) + (f"from {parent}\n" if parent else "")
        for path, text in changes.items():
            script += f"D {path}\n" if text is None else f"M 100644 inline {path}\n{data(text)}"
        self.git(
            "fast-import",
            "--quiet",
            "--force",
            "--date-format=now",
            stdin=script.encode(errors="surrogateescape"),
        )
        sha = self.ref("refs/scratch")
        (self.folder / "refs/scratch").unlink()
        return sha

    def _files(self, sha):
        entries = [line.split(b"\t") for line in self.git("ls-tree", "-rz", sha).split(b"\0")[:-1]]
        wanted = b"".join(meta.split()[2] + b"\n" for meta, _ in entries)
        rest, files = self.git("cat-file", "--batch=%(objectsize)", stdin=wanted), {}
        for _, path in entries:
            size, _, rest = rest.partition(b"\n")
            files[path.decode()] = rest[: int(size)].decode(errors="replace")
            rest = rest[int(size) + 1 :]
        return files

    def _message(self, sha):
        return self.git("log", "-1", "--format=%B", sha).decode()

    def parents(self, sha):
        return tuple(self.git("log", "-1", "--format=%P", sha).decode().split())

    def history(self, sha):
        return set(self.git("rev-list", sha).decode().split()) if sha else set()


@dataclass(frozen=True)
class Commit:
    parents: tuple
    files: dict
    message: str
    history: frozenset


class MemoryRepo:
    def __init__(self):
        self.refs, self.commits = {}, {}

    def ref(self, name):
        return self.refs.get(name)

    def set_ref(self, name, sha):
        self.refs[name] = sha
        if sha is None:
            del self.refs[name]

    def heads(self):
        prefix = "refs/heads/"
        return {ref[len(prefix) :]: sha for ref, sha in self.refs.items() if ref.startswith(prefix)}

    def store(self, parents, files, message, salt=""):
        identity = repr((tuple(parents), hash(frozenset(files.items())), message, salt))
        sha = hashlib.sha1(identity.encode()).hexdigest()
        history = frozenset([sha]).union(*map(self.history, parents))
        self.commits[sha] = Commit(tuple(parents), files, message, history)
        return sha

    def commit(self, parent, changes, message):
        files = {**(self.files(parent) if parent else {}), **changes}
        kept = {path: text for path, text in files.items() if text is not None}
        return self.store([parent] if parent else [], kept, message)

    def files(self, sha):
        return self.commits[sha].files

    def message(self, sha):
        return self.commits[sha].message

    def parents(self, sha):
        return self.commits[sha].parents

    def history(self, sha):
        return self.commits[sha].history if sha else frozenset()

    def merged_files(self, ours, theirs):
        """Return the files of a merge that takes each whole, and those that both sides changed."""
        common = self.history(ours) & self.history(theirs)
        base = self.files(max(common, key=lambda sha: (len(self.history(sha)), sha)))
        files, conflicts, other = dict(self.files(ours)), [], self.files(theirs)
        for path in sorted({path for path, _ in base.items() ^ other.items()}):
            if files.get(path) not in (base.get(path), other.get(path)):
                conflicts.append(path)
            files[path] = other.get(path)
        return {path: text for path, text in files.items() if text is not None}, conflicts
