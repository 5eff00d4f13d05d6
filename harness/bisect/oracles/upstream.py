"""What is known of a package beyond its pins: releases, repository, tags and commits."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from email import message_from_string
from functools import cache
from pathlib import Path
from urllib.parse import quote

from harness.base.checkouts import mirror
from harness.base.errors import MachineError
from harness.base.git import git, resolve
from harness.bisect.oracles import history
from harness.config import Project
from harness.locks import Pin
from harness.locks.pins import split_git_url
from harness.locks.releases import between, releases
from harness.model import LockId

#: A repository on a well-known host. Its group leaves out any page within the repository.
_FORGE = re.compile(
    r"https?://(?:www\.)?((?:github\.com|codeberg\.org)/(?!sponsors/|orgs/)[\w.-]+/[\w.-]+"
    r"|gitlab\.com(?:/(?!-/|issues|blob/|tree/)[\w.-]+){2,})"
)
_SOURCE_LABEL = re.compile(r"source|repo|code|git", re.IGNORECASE)


@dataclass(frozen=True)
class Link:
    """The address of a page that compares two releases. It is empty if there is no such page."""

    url: str = ""
    #: The repository could not be asked for its tags, so their names are a guess.
    is_guess: bool = False


def as_pin(name: str, release: str) -> Pin:
    """Return the pin for a release as the search spells it, which is a version or a URL."""
    return Pin(name, url=release) if ":" in release else Pin(name, release)


def commit_of(release: str | None) -> str | None:
    """Return the commit of a git pin's release, and None for any other release."""
    return as_pin("", release).commit if release else None


class Upstream:
    """Answers questions about packages from their indexes, metadata and repositories."""

    def __init__(
        self,
        project: Project,
        lock_id: LockId,
        metadata: Callable[[str], str],
        repositories: Mapping[str, str],
        commits: bool,
    ) -> None:
        """`metadata` gives a package's METADATA file, and `repositories` outrank what that names.

        A release is followed into its repository only with `commits`.
        """
        self._metadata, self._given, self._commits = cache(metadata), repositories, commits
        self._releases = cache(lambda name: releases(project, lock_id, name))
        self._fresh_mirror = cache(mirror)
        #: These two answer for `Oracle.between` and `Oracle.within`.
        self.between, self.within = cache(self._between), cache(self._within)
        #: For each package, why its release could not be followed into git.
        self.why_no_commits: dict[str, str] = {}

    def _between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        """Return the releases between two versions, or the commits if either is a git pin."""
        if good is None or bad is None:
            return ()
        if as_pin(name, good).version and as_pin(name, bad).version:
            return between((release.version for release in self._releases(name)), good, bad)
        if commit_of(good) and commit_of(bad):
            return self._git_pins(good, bad, history.route)
        return self._through_tags(name, good, bad)

    def _within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        """Return the commits of a merge between two git pins, or else those of a release."""
        if good is None or bad is None or bool(commit_of(good)) != bool(commit_of(bad)):
            return ()
        if commit_of(good):
            return self._git_pins(good, bad, history.merged_branch)
        return self._through_tags(name, good, bad) if self._commits else ()

    def _git_pins(
        self, good: str, bad: str, walk: Callable[[Path, str, str], list[str]]
    ) -> list[str]:
        """Return a git pin for each commit that `walk` finds between two of one repository."""
        (address, start, _), (other, end, fragment) = split_git_url(good), split_git_url(bad)
        if not history.same_repository(address, other):
            return []
        commits = walk(mirror(other, [start, end]), start, end)
        return [f"git+{other}@{commit}{fragment}" for commit in commits]

    def _through_tags(self, name: str, good: str, bad: str) -> list[str]:
        """Return a git pin for each commit from one release's tag to another's.

        The tagged commits are included, since a release may differ from its sources. If there is no
        way, `why_no_commits` gets the reason.
        """
        pinned = next((split_git_url(side) for side in (good, bad) if commit_of(side)), None)
        address, _, fragment = pinned or split_git_url(self.repository(name))
        if not address:
            fix = f"give one with --repository {name}=URL"
            self.why_no_commits[name] = f"it names no repository; {fix}"
            return []
        try:
            repo = self._fresh_mirror(address)
        except MachineError as error:
            self.why_no_commits[name] = error.message
            return []
        ends = []
        for side in (good, bad):
            tag = history.tag_for(git(repo, "tag").splitlines(), name, side)
            if not (commit := commit_of(side) or (tag and resolve(repo, f"refs/tags/{tag}"))):
                self.why_no_commits[name] = f"{address} has no tag for {side}"
                return []
            ends.append(commit)
        commits = dict.fromkeys([ends[0], *history.route(mirror(address, ends), *ends), ends[1]])
        pins = (f"git+{address}@{commit}{fragment}" for commit in commits)
        return [pin for pin in pins if pin not in (good, bad)]

    def is_yanked(self, name: str, release: str) -> bool:
        """Say whether the index marks a release as yanked."""
        return not as_pin(name, release).url and any(
            one.yanked for one in self._releases(name) if one.version == release
        )

    def repository(self, name: str) -> str:
        """Return a package's repository, as given or from its metadata, or else nothing."""
        if name in self._given:
            return self._given[name]
        fields = message_from_string(self._metadata(name))
        entries = (str(entry).partition(",") for entry in fields.get_all("Project-URL", []))
        links = [(label, link) for label, _, link in entries]
        links += [("", str(fields.get(field, ""))) for field in ("Home-page", "Download-URL")]
        links.sort(key=lambda link: not _SOURCE_LABEL.search(link[0]))
        for label, link in links:
            url = link.strip().removeprefix("git+")
            if forge := _FORGE.match(url):
                return f"https://{forge[1].removesuffix('.git')}"
            if re.fullmatch(r"(https?|file)://\S+", url) and (
                _SOURCE_LABEL.search(label) or url.endswith(".git") or url.startswith("file:")
            ):
                return url.rstrip("/")
        return ""

    def compare(self, name: str, good: str, bad: str) -> Link:
        """Return the link to the changes between two releases.

        An unknown host that only a package's metadata names is not contacted without `commits`.
        """
        pinned = [split_git_url(side)[0] for side in (good, bad) if commit_of(side)]
        address = pinned[0] if pinned else split_git_url(self.repository(name))[0]
        if not address or any(as_pin(name, s).url and not commit_of(s) for s in (good, bad)):
            return Link()
        if not re.match(r"(https?|ssh)://", address):  # A folder has no web pages.
            return Link()
        may_ask = self._commits or pinned or _FORGE.match(address)
        tags = history.remote_tags(address) if may_ask and len(pinned) < 2 else []
        refs = [commit_of(side) or history.tag_for(tags, name, side) for side in (good, bad)]
        # A tag is guessed to start with "v", unless the metadata links to one that does not.
        bare = re.search(r"/(tag|compare|blob|tree)/\d+\.\d", self._metadata(name))
        start, end = (
            quote(ref or f"{'' if bare else 'v'}{side}")
            for ref, side in zip(refs, (good, bad), strict=True)
        )
        page = re.sub(r"^ssh://(?:\w+@)?([^/:]+)(?::\d+)?", r"https://\1", address)
        return Link(f"{page.removesuffix('.git')}/compare/{start}...{end}", not all(refs))
