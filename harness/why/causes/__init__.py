"""The experiments for each kind of cause. `diagnose.py`, one folder up, puts them in order.

- `order.py` finds the tests that pollute a test, or that it needs.
- `leftovers.py` finds a file that a test has left behind, or that git ignores.
- `chance.py` measures a rate of failure, and finds a seed that decides it.
- `machine.py` compares with other runs of the same code and pins.
- `changes.py` finds a good end, and has `harness.bisect` search the commits and the pins.
- `sanitizer.py` tries tests without the red run's sanitizer, and adds its findings to an answer.
- `always.py` says how far back a test was tried that passed nowhere.

Each takes a `Case` and some of its open tests, and settles those that it can prove a cause for.
"""
