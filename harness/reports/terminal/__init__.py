"""What the commands print on a terminal or in a log, with one file for each kind of result.

- `run.py` prints the summary of one run, or of merged runs.
- `diff.py` prints the comparison of two runs.
- `history.py` prints what the stored runs say together.
- `reproduce.py` prints how well a run was reproduced.

Every line goes through a `harness.reports.screen.Screen`, which makes text from tests harmless.
Every list that grows with the number of tests is cut, and says how many it left out.
"""

from harness.reports.terminal.run import LISTED, print_merged, print_run

__all__ = ["LISTED", "print_merged", "print_run"]
