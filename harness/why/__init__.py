"""`harness why`: explain each cause of a red run, with proof.

A `WhyRequest` goes into `explain.explain`, and an `Explanation` comes out.

- `red_runs.py` finds the runs to explain, the code that each tested, and the runs to compare with.
- `explain.py` opens a case for each of them, and gathers what is known when it ends or is stopped.
- `budget.py` stops it when the time is up.
- `case.py` runs the trials of one red run, and keeps each test's answer or latest lead.
- `diagnose.py` is the order of the experiments, from the cheapest on.
- `causes/` has the experiments for each kind of cause.
- `answers.py` turns a case's culprits, suspects and leads into answers.
- `result.py` is the result, and the format of `why.json`.
- `render.py` prints it, and writes its files.

What must always hold:

- Each red test ends with an answer. It is `confirmed` only if further runs have borne it out.
- Only a pass is evidence for a test. One that is absent, skipped or not run says nothing.
- A report may come from anyone, so only its pins, its tests and harmless settings are used.
- The user's working tree and locks are not changed, nor is any file of theirs in `--out`.
"""
