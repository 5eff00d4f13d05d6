"""The bot's clone of a repository that is in memory."""

from harness.forge.interface import Refused, Unavailable
from harness.forge.values import Merge
from tests.support.forge.server import Reply


class MemoryClone:
    """A `Repository` that starts empty, and can use only the commits that it fetched or made."""

    def __init__(self, world):
        self.world, self.repo, self.here = world, world.repo, set()

    def _remote(self, method, service, action):
        reply = self.world.intercept(method, service, lambda: Reply(200, action()))
        if reply is None or reply.status != 200:
            raise Unavailable(f"{service} failed")
        return reply.body

    def _own(self, *commits):
        assert self.here.issuperset(commits), "the bot used a commit that it had not fetched"
        return commits[0]

    def _store(self, *commit):
        self.here.add(sha := self.repo.store(*commit))
        return sha

    def heads(self):
        return self._remote("GET", "/info/refs", self.repo.heads)

    def fetch(self, commit, ref):
        if commit not in self.here:
            tip = self._remote("POST", "/git-upload-pack", lambda: self.repo.ref(ref))
            self.here |= self.repo.history(tip)
        return commit in self.here

    def read(self, commit, path):
        return self.repo.files(self._own(commit)).get(path)

    def contains(self, commit, ancestor):
        return ancestor in self.repo.history(self._own(commit))

    def changed_files(self, old, new):
        before, after = self.repo.files(self._own(old)), self.repo.files(self._own(new))
        return sorted({path for path, _ in before.items() ^ after.items()})

    def merge(self, ours, theirs):
        files, conflicts = self.repo.merged_files(self._own(ours), self._own(theirs))
        if conflicts:
            return Merge(None, tuple(conflicts))
        return Merge(self._store([ours, theirs], files, "Merge"))

    def commit(self, like, parents, message, when):
        return self._store(parents, self.repo.files(self._own(like, *parents)), message, when)

    def commit_file(self, parent, path, text):
        files = self.repo.files(self._own(parent)) if parent else {}
        return self._store([parent] if parent else [], {**files, path: text}, "Update")

    def check_push(self, commit, branch):
        if denial := self.world.denial("bot", branch):
            raise Refused(denial)

    def push(self, commit, branch, expect):
        def receive():
            if self.world.head(branch) != expect:
                raise Unavailable(f"{branch} has moved meanwhile")
            if denial := self.world.denial("bot", branch, commit=commit):
                raise Refused(denial)
            self.world.move(branch, commit, "bot")

        self._own(commit)
        self._remote("POST", "/git-receive-pack", receive)
