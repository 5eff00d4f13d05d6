"""The two real oracles, which answer the search's questions with uv, git and pytest.

- `pin_oracle.py` runs the bad end's code on mixes of the two ends' pins.
- `commit_oracle.py` runs each of the project's own commits on that commit's lock.
- `symptom.py` decides whether a trial is good or bad for a test, or neither.
- `mixer.py` turns a mix of pins into the nearest consistent environment.
- `upstream.py` knows a package's releases, repository, tags and commits.
- `history.py` finds routes through a git history, and the tag of a release.
- `flakiness.py` looks in a test's source for signs that its result can vary.

What must always hold: a trial runs only in a consistent environment, and it is bad only if the
test fails in the same way as at the bad end.
"""
