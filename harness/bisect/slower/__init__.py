"""Timing two ends against each other, and `harness bisect --slower`.

`search/timing/` has the statistics and the search. This package gives them real processes.

- `sides.py` finds today's benchmarks, and gives an old side what it needs to run them.
- `pair.py` compares the two ends. That is all that `harness bench` does.
- `stopwatch.py` takes the turns that a comparison or a search asks for.
- `search.py` looks for the steps of each slower benchmark: among the commits, then among the pins.
- `culprits.py` turns those steps into culprits, into reasons why there are none, and into plots.
- `render.py` shows benchmarks as a table and as a page, for any command or comment.

What must always hold: a benchmark is the same, slower or faster only if it passed and was timed on
both sides in every turn. Any other is unsure, and has the reason.
"""
