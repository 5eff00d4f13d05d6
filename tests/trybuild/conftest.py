from tests.support.forge.fixtures import gitlab, quick

__all__ = ["gitlab", "quick"]
