"""What the steps of one poll share: their view of the forge, and the state as they change it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.base import yamlfile
from harness.base.errors import HarnessError, InputError
from harness.base.redact import redact
from harness.bot.state import QUEUE_KINDS, Build, Kind, Record, Reply, State
from harness.ci.matrix import Matrix
from harness.config import CONFIG_NAME, Config, Project
from harness.config.ci import CiSettings
from harness.forge.interface import Forge, Refused, Repository, Unavailable
from harness.forge.pipelines import APPEARS_WITHIN
from harness.forge.values import HostedProject, Request, User


@dataclass(kw_only=True)
class Context:
    """One poll in progress.

    A decision only replaces `state`, which is immutable, so it is undone by putting the old value
    back. The pushes and comments that it calls for are made once that state has been saved.
    """

    forge: Forge
    repo: Repository
    me: User
    project: HostedProject
    #: The branch where requests land.
    target: str
    #: The commit of each branch when the poll began. The target and the state are kept up to date.
    heads: dict[str, str]
    #: The jobs and the settings, from the target's own `harness.yaml`.
    matrix: Matrix
    state: State
    #: When the poll began, by the server's clock.
    now: float
    log: Callable[[str], None]
    #: The open requests, by number.
    requests: dict[int, Request] = field(default_factory=dict)
    #: The requests whose comments could not be read, so nothing may be done for them.
    unread: set[int] = field(default_factory=set)
    #: The errors of the steps that were left to the next poll.
    problems: list[HarnessError] = field(default_factory=list)

    @property
    def settings(self) -> CiSettings:
        """The forge's section of the target's `harness.yaml`."""
        return self.matrix.settings

    @property
    def tip(self) -> str:
        """The target's commit."""
        return self.heads[self.target]

    @property
    def staging(self) -> Build | None:
        """The build of the merge queue's batch. There is at most one at a time."""
        return next((build for build in self.state.builds if build.kind is Kind.STAGING), None)

    @property
    def queue_build(self) -> Build | None:
        """The build that the merge queue waits for: that of its batch, or of the target alone."""
        return next((build for build in self.state.builds if build.kind in QUEUE_KINDS), None)

    def mention(self, *numbers: int) -> str:
        """Return the numbers of requests as the forge writes them, like `!3 !5`."""
        return " ".join(f"{self.forge.traits.request_sign}{number}" for number in numbers)

    def pipelines_url(self, build: Build) -> str:
        """Return the page on which a build's pipeline is listed."""
        return self.forge.pipelines_url(self.project, build.branch)

    def record(self, number: int) -> Record:
        """Return what is remembered of a request, which may be nothing."""
        return self.state.records.get(number) or Record()

    def builds_of(self, number: int, *kinds: Kind) -> list[Build]:
        """Return the running builds that hold a request: those of the given kinds, or all."""
        builds = [build for build in self.state.builds if number in build.requests]
        return [build for build in builds if not kinds or build.kind in kinds]

    def read_settings(self) -> None:
        """Take the jobs and the settings from the target's commit anew."""
        self.matrix = read_matrix(self.forge, self.repo, self.target, self.tip)
        self.forge = self.forge.configured(self.settings)

    def update_state(self, **changes: Any) -> None:
        """Change fields of the state."""
        self.state = replace(self.state, **changes)

    def update_record(self, number: int, **changes: Any) -> None:
        """Change fields of a request's record."""
        record = replace(self.record(number), **changes)
        self.update_state(records={**self.state.records, number: record})

    def reply(self, number: int, body: str) -> None:
        """Put a comment in a request's outbox, from where it is posted at the end of the poll."""
        self.update_state(comments_made=self.state.comments_made + 1)
        reply = Reply(f"{self.state.since:.0f}-{self.state.comments_made}", redact(body))
        self.update_record(number, outbox=(*self.record(number).outbox, reply))

    def put_build(self, build: Build) -> Build:
        """Add a build, or replace the one with its number, and return it."""
        others = [other for other in self.state.builds if other.number != build.number]
        builds = sorted((*others, build), key=lambda one: one.number)
        self.update_state(builds=tuple(builds))
        return build

    def drop_builds(self, builds: Iterable[Build]) -> None:
        """Forget builds. Their pipelines and branches are cleared away afterwards."""
        numbers = {build.number for build in builds}
        kept = (build for build in self.state.builds if build.number not in numbers)
        late = {
            build.branch: build.started + APPEARS_WITHIN
            for build in self.state.builds
            if build.number in numbers and build.dispatched and build.pipeline is None
        }
        self.update_state(builds=tuple(kept), late=self.state.late | late)

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Undo a step if the forge fails it, and leave it to the next poll. The others go on."""
        before, unread = self.state, set(self.unread)
        try:
            yield
        except (Unavailable, Refused) as error:
            self.state = before
            self.unread |= unread
            self.problems.append(error)


def read_matrix(forge: Forge, repo: Repository, target: str, commit: str) -> Matrix:
    """Return the jobs and the settings that `harness.yaml` has in a commit of the target."""
    text = repo.read(commit, CONFIG_NAME)
    if text is None:
        raise InputError(
            f"the branch {target} has no {CONFIG_NAME} at its top",
            "run `harness init`, and merge what it writes by hand this once",
        )
    config = yamlfile.parse(text, f"{target}:{CONFIG_NAME}", Config).value
    return Matrix(Project(Path(), config), forge.settings(config))
