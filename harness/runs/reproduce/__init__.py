"""`harness reproduce`: repeating a run from its report alone.

- `plan.py` picks a run, and decides which of its tests, arguments and variables are taken.
- `recorded_env.py` builds an environment with the packages that the run had.
- `pixi_env.py` takes a pixi suite's environment instead, if that has the run's packages.
- `run.py` runs the plan, and compares the new run with the recorded one.

A report may come from anyone. Nothing in it may run code that the checkout does not name, besides
packages from the project's own indexes, and each thing that is left out for that reason is named.
The project's locks and its checkout are never changed.
"""
