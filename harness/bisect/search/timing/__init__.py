"""The search with another question: is this slower?

One process gives one timing of a benchmark, and a *turn* is one process on each of two sides.
Timings differ from process to process in ways that no bell curve describes, so every judgement here
goes by ranks alone.

- `ratio.py` estimates how many times as slow one side is, with an interval.
- `comparison.py` takes turns until each benchmark is slower, faster or the same.
- `steps.py` finds the steps at which a benchmark became slower. It is a third `Judge` for the
  steps of `search/releases.py`.

What must always hold:

- The chance that any interval of a comparison misses its true ratio is at most `RISK`, however many
  benchmarks there are and however often the data is looked at.
- A step is named only after a comparison of its two sides, on turns that played no part in finding
  it. All other turns only steer, and a mistake among them costs time.
"""
