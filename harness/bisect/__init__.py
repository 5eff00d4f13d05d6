"""`harness bisect`: find the package, release and commit that broke some tests.

A `BisectRequest` goes into `bisection.bisect`, and a `Bisection` comes out. The algorithm is
explained in `search/__init__.py`.

- `request.py` says what to bisect, with defaults from the last red run.
- `ends/` reads the good and the bad end, and makes them ready to install.
- `bisection.py` drives one bisection: first among the pins, then among the project's commits.
- `among_pins.py` and `among_commits.py` are those two searches. `harness why` uses them too. A
  commit that moved pins leads back to the first, and uncommitted changes lead on to their files.
- `search/` is the pure search. It only puts questions to an oracle.
- `oracles/` answers those questions with uv, git and trials.
- `slower/` times the two ends against each other, and drives `--slower`.
- `culprits.py` turns what the search found into culprits, or into reasons why there is none.
  `commit_culprit.py` does that for the project's own commits.
- `advice.py` says what to do about a culprit: commands, a ledger entry, a hold and notes.
  `deprecation.py` names the project's line behind a deprecation.
- `result.py` is the result, and the format of `bisect.json`.
- `render_culprit.py` is the only place that words a culprit, for any command or comment.
- `render.py` prints a whole bisection, and writes its files.

What must always hold:

- A culprit is named only if trials showed its good side good and its bad side bad, and further
  runs confirmed that. Otherwise its tests are reported as unexplained.
- Only a pass is good. A test that is absent, skipped or not run says nothing.
- A fault of the machine stops the bisection, and is never evidence against a release.
- The user's working tree and locks are not changed, nor is any file of theirs in `--out`.
"""
