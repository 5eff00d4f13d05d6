"""What a run tells its caller while it goes."""

from harness.model import Environment, Result, Sanitizer


class Progress:
    """Receives news of a run while it goes on. This class ignores it all; subclasses show it."""

    def say(self, text: str) -> None:
        """Announce a step that takes a while, such as building the environment."""

    def started(self, environment: Environment) -> None:
        """Announce that pytest is about to start in this environment."""

    def begin_pass(self, tool: Sanitizer) -> None:
        """Announce that all the tests run, once more or for the first time, under this tool."""

    def show_each_test(self) -> None:
        """Take note that pytest's `-v` asks for a line on each result."""

    def collected(self, total: int) -> None:
        """Announce how many results are to come."""

    def result(self, result: Result) -> None:
        """Show a test's first judged result. A rerun may still change it."""


#: For a caller that shows nothing.
SILENT = Progress()
