"""What any forge holds for one project: its git repository, a clock, and what was done on it."""

import itertools


class BaseWorld:
    """Each thing that a person does takes `pace` seconds. A forge adds its rules and `pushed`."""

    def __init__(self, repo, files, pace):
        self.repo = repo
        self.now, self.pace = 1_800_000_000.0, pace
        self.requests, self.issues, self.pipelines = {}, {}, []
        self.has_issues = True
        #: Each API call, each quick action that ran, and (user, old, new) for each move of main.
        self.calls, self.quick_actions, self.moves = [], [], []
        self.ids = itertools.count(1000)
        repo.set_ref("refs/heads/main", repo.commit(None, files, "Start"))

    def intercept(self, method, path, act):
        """Make a call. Tests replace this, to fail it before or after `act()` has made it."""
        return act()

    def tick(self, seconds=None):
        self.now += self.pace if seconds is None else seconds
        return self.now

    def head(self, branch="main"):
        return self.repo.ref(f"refs/heads/{branch}")

    def move(self, branch, sha, user):
        old = self.head(branch)
        self.repo.set_ref(f"refs/heads/{branch}", sha)
        self.pushed(branch, old, sha, user)

    def landed_by(self, branch, old, new):
        """Return the open requests whose heads a move of their target branch has brought in."""
        aimed = [request for request in self.open_requests() if request.target == branch]
        added = self.repo.history(new) - self.repo.history(old) if aimed else ()
        return [request for request in aimed if request.sha in added]

    def open_requests(self):
        return [request for request in self.requests.values() if request.state == "opened"]

    def answers(self, iid):
        return [note.body for note in self.requests[iid].notes if note.author == "bot"]
