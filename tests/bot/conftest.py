from tests.support.gitlab.fixtures import gitlab, quick

__all__ = ["gitlab", "quick"]
