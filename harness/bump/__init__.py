"""`harness bump`: upgrade all that is safe, and hold back the rest.

For each Python, a bump lifts the holds that are no longer needed, plans the newest locks, and runs
each suite. It bisects whatever is red, holds the culprits, and plans again until all are green.

- `upgrade.py` has `bump`, the entry point, and that loop.
- `baseline.py` is what a bump starts from: the locks that can run here, their pins before the
  upgrade, and the tests that passed on those.
- `left_alone.py` names the kinds of suite that a bump does not cover, and says why.
- `holds.py` decides which holds a bisection calls for and whether an old one is still needed, and
  keeps track of the changes.
- `guard.py` makes bumps take turns, and notices a change to the files that one started from.
- `slowdowns.py` times an upgrade, for a suite that asks for that.
- `result.py` is the result, and the format of `bump.json`.
- `render.py` words the result, prints it, and writes its files.

What must always hold:

- A lock is called green only after its suite ran on exactly those pins.
- A test that passed before and no longer runs is a regression, unless `--allow-skips` is given.
- Locks and holds are written together, at the very end, and only if every lock is green.
- Nothing is written if the config, the holds or a chosen lock has changed since the bump began.
"""
