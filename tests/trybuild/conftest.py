from tests.support.forge.fixtures import forge_name, gitlab, hosted, make_scene, quick

__all__ = ["forge_name", "gitlab", "hosted", "make_scene", "quick"]
