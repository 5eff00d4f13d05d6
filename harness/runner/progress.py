"""What a run tells its caller while it goes."""

from harness.model import Environment, Result


class Progress:
    """Hears everything and does nothing; subclasses show it."""

    def say(self, text: str) -> None:
        """A step that takes a while, such as building the environment."""

    def started(self, environment: Environment) -> None:
        """pytest is about to start."""

    def collected(self, total: int) -> None:
        """The number of results to come is known."""

    def result(self, result: Result) -> None:
        """A test's first judged result. A rerun may still change it."""


SILENT = Progress()
