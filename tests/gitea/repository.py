"""A repository on Gitea, with the people who work on it and the CI that sets its statuses."""

import re

from tests.gitea.server import wait_for

STATUS = "ci/gpu"
CONFIG = f"""
pythons: ["3.12"]
suites: {{cpu: {{paths: [tests]}}}}
github: {{statuses: [{STATUS}], status-authors: [mirror], bot-workflow: false}}
"""


class Repository:
    """The repository of `maria`, with `clone` as her working copy."""

    path = "maria/shapes"

    def __init__(self, gitea, clone):
        names = ("maria", "bot", "mirror", "stranger")
        self.maria, self.bot, self.mirror, self.stranger = map(gitea.add_user, names)
        self.clone, self._api = clone, f"/repos/{self.path}"
        self._url = f"{gitea.site}/{self.path}.git".replace("//", f"//maria:{self.maria.token}@", 1)
        self.maria.call("POST", "/user/repos", name="shapes", default_branch="main")
        # Gitea shows other people's roles to admins alone.
        self._call("PUT", "/collaborators/bot", permission="admin")
        self._call("PUT", "/collaborators/mirror", permission="write")
        # It notices that a push has merged a request only if it is told to look.
        merges = {"allow_manual_merge": True, "autodetect_manual_merge": True}
        self._call("PATCH", "", has_pull_requests=True, **merges)
        clone.write("harness.yaml", CONFIG)
        self._start = clone.commit()
        clone.git("push", self._url, "main")
        wait_for(lambda: not self._call("GET", "")["empty"], "the first push to show")

    def _call(self, verb, path, **body):
        return self.maria.call(verb, f"{self._api}{path}", **body)

    def request(self, number):
        """Return Gitea's JSON for a pull request."""
        return self._call("GET", f"/pulls/{number}")

    def refs(self):
        """Return the commit of each ref on the server, with `refs/heads/` left off."""
        pairs = (line.split() for line in self.clone.git("ls-remote", self._url).splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}

    def builds(self):
        """Return the commit of each branch that the bot has pushed for a build."""
        return {ref: one for ref, one in self.refs().items() if re.match(r"bors/\w+/", ref)}

    def files(self, ref):
        """Return the names of the text files on a branch of the server."""
        self.clone.git("fetch", self._url, ref)
        return [
            x for x in self.clone.git("ls-tree", "--name-only", "FETCH_HEAD").split() if ".txt" in x
        ]

    def open(self, name):
        """Open a request that adds the file NAME.txt, and return its number."""
        self.clone.git("switch", "-c", name, self._start)
        self._commit_and_push(name, name)
        number = self._call("POST", "/pulls", head=name, base="main", title=name)["number"]
        self._wait_for_head(number, self.clone.git("rev-parse", "HEAD"))
        return number

    def push(self, number, name):
        """Add the file NAME.txt to a request."""
        branch = self.request(number)["head"]["ref"]
        self.clone.git("switch", branch)
        self._wait_for_head(number, self._commit_and_push(branch, name))

    def _commit_and_push(self, branch, name):
        self.clone.write(f"{name}.txt", name)
        commit = self.clone.commit(f"Add {name}")
        self.clone.git("push", self._url, branch)
        return commit

    def _wait_for_head(self, number, commit):
        """Wait until Gitea has handled a push, which it does after it has answered git."""

        def is_handled():
            events = self._call("GET", f"/issues/{number}/timeline")
            is_told = any(one["type"] == "pull_push" and commit in one["body"] for one in events)
            return is_told and self.refs().get(f"refs/pull/{number}/head") == commit

        wait_for(is_handled, f"the push to request {number}")

    def say(self, who, number, body):
        """Post a comment.

        The bot declines a command if the request was updated in a later second. The comment's own
        update can fall into the next one, so such a comment is deleted and posted again.
        """
        while True:
            comment = who.call("POST", f"{self._api}/issues/{number}/comments", body=body)
            if comment["created_at"] == comment["updated_at"] == self.request(number)["updated_at"]:
                return
            self._call("DELETE", f"/issues/comments/{comment['id']}")

    def replies(self, number):
        """Return what the bot has said on a request."""
        comments = self._call("GET", f"/issues/{number}/comments")
        return [one["body"] for one in comments if one["user"]["login"] == self.bot.name]

    def set_status(self, who, commit, state):
        """Set the status that decides a build."""
        url = f"{who.site}/ci/{commit}"
        who.call(
            "POST", f"{self._api}/statuses/{commit}", context=STATUS, state=state, target_url=url
        )

    def finish_build(self):
        """Let CI judge the one build, which is red if it has bug.txt, and return its text files."""
        [(branch, commit)] = self.builds().items()
        files = self.files(branch)
        for state in ("pending", "failure" if "bug.txt" in files else "success"):
            self.set_status(self.mirror, commit, state)
        return files
