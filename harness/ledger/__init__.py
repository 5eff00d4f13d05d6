"""The ledger of known-broken tests, and the verdicts that follow from it.

The ledger is a YAML file that users edit and commit. Each entry names some tests, where they fail
and how. A test's *outcome* is what happened to it. Its *verdict* is what that means, given the
ledger.

- `entry.py` is the file's format, and says whether an entry covers a failure.
- `when.py` is the `when` key: in which environments an entry applies.
- `versions.py` compares a version with a bound of a `when`.
- `pattern.py` is the `test` key: patterns over test ids, and a fast index of them.
- `judge.py` turns outcomes into verdicts.
- `slowdowns.py` finds the entry that accepts a slower benchmark.
- `unmatched.py` finds the patterns that match no test, and guesses what was meant.
- `findings.py` tells a sanitizer's findings from other failures.
- `causes.py` groups failures that have one cause.
- `matrix.py` says under which of a project's locks a `when` could hold.
- `commands/` has the work of each `harness broken` command.
- `importing/` reads other tools' lists of tests, and matches them with the tests that exist.
- `editing/` makes new entries, and changes the file.

What must always hold:

- The ledger is applied to results after the tests have run, so a stored run can be judged again.
- A failure is excused only if an entry or an xfail mark covers it. A listed test that fails in
  another way is a regression.
- An entry covers a skip only if its `outcome` says so, and one for skips alone covers no failure.
- An entry for a slowdown has no say in any run's verdicts.
- A condition on a fact that is unknown never holds.

To add a key to `when`, follow the steps at the top of `when.py`. No other module here has to know
of it, except in two cases: `matrix.py`, if a lock decides the key, and `editing/conditions.py`, if
`add` and `prune` are to write it by themselves.
"""

from harness.ledger.entry import Entry, Ledger, load_ledger, parse_ledger
from harness.ledger.judge import Judge
from harness.ledger.when import When

__all__ = ["Entry", "Judge", "Ledger", "When", "load_ledger", "parse_ledger"]
