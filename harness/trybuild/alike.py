"""Says whether a test is red in the same way in two runs."""

from harness.model import Failure, Result


def is_red_alike(red: Result, other: Result | None) -> bool:
    """Say whether another result has the verdict of a red one, and each of its failures.

    Line numbers and messages don't count, since they change with harmless edits.
    """
    if other is None or other.verdict is not red.verdict:
        return False
    if not red.failures:
        return other.outcome is red.outcome
    return all(any(_is_same(one, known) for known in other.failures) for one in red.failures)


def _is_same(one: Failure, other: Failure) -> bool:
    # Only the statements that both have are compared, since a helper may have left the test's file.
    statements = zip(one.statement.splitlines(), other.statement.splitlines(), strict=False)
    is_same_kind = (one.outcome, one.raises) == (other.outcome, other.raises)
    return is_same_kind and all(first == second for first, second in statements)
