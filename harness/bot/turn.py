"""One poll's view of GitLab, and the state as that poll changes it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.base import yamlfile
from harness.base.errors import HarnessError, InputError
from harness.base.redact import redact
from harness.bot.state import Build, Comment, Kind, Record, State
from harness.config import CONFIG_NAME, Config, GitLab, Project
from harness.forge.interface import Forge, Home, Refused, Repository, Request, Unavailable, User


@dataclass
class Turn:
    """Decisions only change `state`. What they call for is done once that has been saved."""

    forge: Forge
    repo: Repository
    me: User
    home: Home
    target: str
    heads: dict[str, str]
    #: The settings, from the target's own `harness.yaml`.
    project: Project
    state: State
    now: float
    log: Callable[[str], None]
    requests: dict[int, Request] = field(default_factory=dict)
    #: The requests whose comments could not be read, so nothing may be done for them.
    unread: set[int] = field(default_factory=set)
    problems: list[HarnessError] = field(default_factory=list)

    @property
    def settings(self) -> GitLab:
        return self.project.config.gitlab

    @property
    def tip(self) -> str:
        return self.heads[self.target]

    @property
    def staging(self) -> Build | None:
        return next((build for build in self.state.builds if build.kind is Kind.STAGING), None)

    def record(self, iid: int) -> Record:
        return self.state.records.get(iid) or Record()

    def change(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def update(self, iid: int, **changes: Any) -> None:
        self.change(records={**self.state.records, iid: replace(self.record(iid), **changes)})

    def say(self, iid: int, body: str) -> None:
        self.change(comments_made=self.state.comments_made + 1)
        comment = Comment(f"{self.state.since:.0f}-{self.state.comments_made}", redact(body))
        self.update(iid, outbox=(*self.record(iid).outbox, comment))

    def builds_of(self, iid: int, *kinds: Kind) -> list[Build]:
        return [b for b in self.state.builds if iid in b.iids and (not kinds or b.kind in kinds)]

    def keep(self, build: Build) -> Build:
        """Add a build, or replace the one with its number."""
        self.drop([build])
        self.change(builds=tuple(sorted((*self.state.builds, build), key=lambda b: b.number)))
        return build

    def drop(self, builds: Iterable[Build]) -> None:
        numbers = {build.number for build in builds}
        self.change(builds=tuple(b for b in self.state.builds if b.number not in numbers))

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """A step that GitLab fails is undone and left to the next poll; the others go on."""
        before, unread = self.state, set(self.unread)
        try:
            yield
        except (Unavailable, Refused) as error:
            self.state = before
            self.unread |= unread
            self.problems.append(error)


def read_settings(repo: Repository, commit: str, target: str) -> Project:
    text = repo.read(commit, CONFIG_NAME)
    if text is None:
        raise InputError(
            f"the branch {target} has no {CONFIG_NAME} at its top",
            "run `harness init`, and merge what it writes by hand this once",
        )
    name = f"{target}:{CONFIG_NAME}"
    return Project(Path(), yamlfile.parse(text, name, Config).value)
