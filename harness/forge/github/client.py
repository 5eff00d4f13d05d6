"""Makes the `Forge` for GitHub, with the pipelines that the settings ask for."""

from functools import partial

from harness.config import GitHub
from harness.forge.github.actions import Actions
from harness.forge.github.api import Api, find_server
from harness.forge.github.statuses import Statuses
from harness.forge.interface import Forge
from harness.forge.server import Server


def connect(url: str | None, project: str | None) -> Forge:
    """Return the forge that the flags or the environment name. No call is made yet."""
    server = find_server(url, project)
    return forge_for(server, Api(server))


def forge_for(server: Server, api: Api, settings: GitHub | None = None) -> Forge:
    """Return the forge whose pipelines are commit statuses if the settings name any."""
    settings = settings or GitHub()
    kind = Statuses if settings.statuses else Actions
    return kind(server, api, settings, partial(forge_for, server, api))
