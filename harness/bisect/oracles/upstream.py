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

_FORGE = re.compile(
    r"https?://(?:www\.)?((?:github\.com|codeberg\.org)/(?!sponsors/|orgs/)[\w.-]+/[\w.-]+"
    r"|gitlab\.com(?:/(?!-/|issues|blob/|tree/)[\w.-]+){2,})"
)
_SOURCE_LABEL = re.compile(r"source|repo|code|git", re.IGNORECASE)


@dataclass(frozen=True)
class Link:
    url: str = ""
    #: The repository could not be asked for its tags, so their names are a guess.
    guessed: bool = False


def as_pin(name: str, release: str) -> Pin:
    return Pin(name, url=release) if ":" in release else Pin(name, release)


def commit_of(release: str | None) -> str | None:
    return as_pin("", release).commit if release else None


class Upstream:
    def __init__(
        self,
        project: Project,
        lock_id: LockId,
        metadata: Callable[[str], str],
        repositories: Mapping[str, str],
        commits: bool,
    ) -> None:
        """`metadata` gives a package's METADATA file. With `commits`, releases lead into git."""
        self._metadata, self._given, self._commits = cache(metadata), repositories, commits
        self._releases = cache(lambda name: releases(project, lock_id, name))
        self._fresh_mirror = cache(mirror)
        self.between, self.within = cache(self._between), cache(self._within)
        #: For each package, why its release could not be followed into git.
        self.obstacles: dict[str, str] = {}

    def _between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        if good is None or bad is None:
            return ()
        if as_pin(name, good).version and as_pin(name, bad).version:
            return between((release.version for release in self._releases(name)), good, bad)
        if commit_of(good) and commit_of(bad):
            return self._git_pins(good, bad, history.route)
        return self._through_tags(name, good, bad)

    def _within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        if good is None or bad is None or bool(commit_of(good)) != bool(commit_of(bad)):
            return ()
        if commit_of(good):
            return self._git_pins(good, bad, history.merged)
        return self._through_tags(name, good, bad) if self._commits else ()

    def _git_pins(
        self, good: str, bad: str, walk: Callable[[Path, str, str], list[str]]
    ) -> list[str]:
        (address, start, _), (other, end, fragment) = split_git_url(good), split_git_url(bad)
        if address.removesuffix(".git") != other.removesuffix(".git"):
            return []
        commits = walk(mirror(other, [start, end]), start, end)
        return [f"git+{other}@{commit}{fragment}" for commit in commits]

    def _through_tags(self, name: str, good: str, bad: str) -> list[str]:
        """The tagged commits are on the way too: a release may differ from its sources."""
        pinned = next((split_git_url(side) for side in (good, bad) if commit_of(side)), None)
        address, _, fragment = pinned or split_git_url(self.repository(name))
        if not address:
            self.obstacles[name] = f"it names no repository; give one with --repository {name}=URL"
            return []
        try:
            repo = self._fresh_mirror(address)
        except MachineError as error:
            self.obstacles[name] = error.message
            return []
        ends = []
        for side in (good, bad):
            tag = history.tag_for(git(repo, "tag").splitlines(), name, side)
            if not (commit := commit_of(side) or (tag and resolve(repo, f"refs/tags/{tag}"))):
                self.obstacles[name] = f"{address} has no tag for {side}"
                return []
            ends.append(commit)
        commits = dict.fromkeys([ends[0], *history.route(mirror(address, ends), *ends), ends[1]])
        pins = (f"git+{address}@{commit}{fragment}" for commit in commits)
        return [pin for pin in pins if pin not in (good, bad)]

    def is_yanked(self, name: str, release: str) -> bool:
        return not as_pin(name, release).url and any(
            one.yanked for one in self._releases(name) if one.version == release
        )

    def repository(self, name: str) -> str:
        """As given, or as the package's metadata has it; empty if neither does."""
        if name in self._given:
            return self._given[name]
        fields = message_from_string(self._metadata(name))
        links = [str(link).partition(",")[::2] for link in fields.get_all("Project-URL", [])]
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
        """A host that only a package's metadata names is not contacted without `commits`."""
        pinned = [split_git_url(side)[0] for side in (good, bad) if commit_of(side)]
        address = pinned[0] if pinned else split_git_url(self.repository(name))[0]
        if not address or any(as_pin(name, s).url and not commit_of(s) for s in (good, bad)):
            return Link()
        if not re.match(r"(https?|ssh)://", address):  # a folder has no pages
            return Link()
        may_ask = self._commits or pinned or _FORGE.match(address)
        tags = history.remote_tags(address) if may_ask and len(pinned) < 2 else []
        refs = [commit_of(side) or history.tag_for(tags, name, side) for side in (good, bad)]
        bare = re.search(r"/(tag|compare|blob|tree)/\d+\.\d", self._metadata(name))
        start, end = (
            quote(ref or f"{'' if bare else 'v'}{side}")
            for ref, side in zip(refs, (good, bad), strict=True)
        )
        page = re.sub(r"^ssh://(?:\w+@)?([^/:]+)(?::\d+)?", r"https://\1", address)
        return Link(f"{page.removesuffix('.git')}/compare/{start}...{end}", not all(refs))
