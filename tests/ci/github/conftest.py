from tests.support.cli import cli, home

__all__ = ["cli", "home"]
