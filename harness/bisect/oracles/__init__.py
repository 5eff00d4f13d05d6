"""The two real oracles, which answer the search's questions with uv, git and pytest.

- `pin_oracle.py` runs the bad end's code on mixes of the two ends' pins.
- `commit_oracle.py` runs the red tests on the project's own commits, each on its lock.
- `today.py` says which of today's files are laid over such a commit.
- `symptom.py` decides whether a trial is good or bad for a test, or neither.
- `mixer.py` turns a mix of pins into the nearest consistent environment.
- `upstream.py` knows a package's releases, repository, tags and commits.
- `history.py` finds routes through a git history, and the tag of a release.

What must always hold: a trial is good only if the test passes, and bad only if it fails in the
same way as at the bad end. Its pins fit together, unless the search is parting pins in lockstep.
"""
