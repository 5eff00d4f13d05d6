"""`harness bisect`: find the package, release and commit that broke some tests.

A `BisectRequest` goes into `bisection.bisect`, and a `Bisection` comes out. The algorithm is
explained in `search/__init__.py`.

- `request.py` says what to bisect, with defaults from the last red run.
- `ends.py` reads the good and the bad end from a lockfile, a git revision or a date.
- `stable_end.py` has the default ends of an oldest and of a nightly suite.
- `bisection.py` drives one bisection: first among the pins, then among the project's commits.
  For a pixi suite it searches the commits alone, each on its own `pixi.lock`.
- `search/` is the pure search. It only puts questions to an oracle.
- `oracles/` answers those questions with uv, git and trials.
- `culprits.py` turns what the search found into culprits, or into reasons why there is none.
- `advice.py` says what to do about a culprit: commands, a ledger entry, a hold and notes.
- `result.py` is the result, and the format of `bisect.json`.
- `render_culprit.py` is the only place that words a culprit, for any command or comment.
- `render.py` prints a whole bisection, and writes its files.

What must always hold:

- A culprit is named only if trials showed its good side good and its bad side bad, and further
  runs confirmed that. Otherwise its tests are reported as unexplained.
- A fault of the machine stops the bisection, and is never evidence against a release.
- The user's working tree and locks are not changed, nor is any file of theirs in `--out`.
"""
