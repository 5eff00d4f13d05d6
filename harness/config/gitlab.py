"""The `gitlab` section of `harness.yaml`."""

from typing import Annotated, ClassVar

from msgspec import Meta

from harness.config.ci import CiSettings


class GitLab(CiSettings, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """Pipelines and the bot."""

    section: ClassVar[str] = "gitlab"

    stage: Annotated[str, Meta(description="The stage of the jobs.")] = "test"
    trust_caches: Annotated[
        bool,
        Meta(description="Let landings and the default branch use caches that tried code writes."),
    ] = False
