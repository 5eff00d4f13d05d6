"""Run these tests on that code with those pins, and remember the result.

A *trial* is one such run. Every command that learns by experiment is a loop around this package.

- `runner.py` runs each trial once, however often it is asked for, and counts and announces it.
- `turns.py` times benchmarks on two sides, one right after the other.
- `trial.py` is the result of a trial: a run, cut down to what a search needs.
- `journal.py` keeps finished trials on disk, so that an interrupted search can go on.
- `workspace.py` has the environments and the checkouts in which trials run. Use it directly for a
  whole `Run` that need not be remembered.
- `selection.py` says which tests a trial runs, in what order, and with which workers and seed.
- `checkout.py` checks the project out at a commit, with any later files laid over it.
- `ignored.py` brings the data that git ignores into a checkout.

What must always hold:

- The user's working tree, repository, locks and usual environments are never changed.
- An interruption, or a fault of the machine or the harness, is raised and never recorded.
- A remembered trial is used only while the sources, the data, the machine and the settings are
  the same.
- Nothing here knows what a search is looking for. To call a trial good or bad is the caller's job.
"""
