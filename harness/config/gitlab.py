"""The `gitlab` section of `harness.yaml`."""

from typing import Annotated, ClassVar

from msgspec import Meta

from harness.config.ci import CiSettings


class GitLab(CiSettings, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """Pipelines and the bot."""

    section: ClassVar[str] = "gitlab"

    stage: Annotated[str, Meta(description="The stage of the jobs.")] = "test"
