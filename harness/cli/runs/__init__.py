"""The commands that work on stored runs. Each file is one command.

- `report.py` merges runs and shards into one report.
- `diff.py` says what changed between two runs.
- `history.py` shows how tests have fared over many runs.
- `reproduce.py` runs tests again in the environment of a stored run.
- `durations.py` records how long the tests take, which balances the shards.

Nothing is imported here, so that a command never pays for the imports of another.
"""
