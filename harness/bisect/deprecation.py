"""Points at the project's own line when a test fails on a deprecation that this line triggers."""

from harness.model import Result

_DEPRECATIONS = {
    "builtins.DeprecationWarning",
    "builtins.PendingDeprecationWarning",
    "builtins.FutureWarning",
}


def deprecated_line(result: Result, package: str) -> str:
    """Return advice that starts with the `path:line` to change, or "" if there is no such line.

    There is one if a deprecation warning was turned into an error, and is about a call that the
    project's source or test makes. The project can't change how one dependency calls another.
    """
    for failure in result.failures:
        if failure.warned_at_place and not _DEPRECATIONS.isdisjoint(failure.classes):
            return (
                f"{failure.place} uses something that {package} has deprecated, "
                "so change that line as the warning says."
            )
    return ""
