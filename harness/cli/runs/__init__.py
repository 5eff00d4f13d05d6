"""The commands that read finished runs. Each file has the `command` that it is named after.

- `report.py` merges runs and shards, and prints or writes their reports.
- `diff.py` compares two runs.
- `history.py` lists the stored runs, and the tests that fail, flip or got slower.
- `reproduce.py` repeats a run from its report.
- `durations.py` stores the durations by which suites are split into shards.

A command parses its arguments, gets its answer from `harness.runs`, and has `harness.reports` print
it. The docstring of a `command` is its `--help` text. Nothing is imported here, so that a command
never pays for the imports of another.
"""
