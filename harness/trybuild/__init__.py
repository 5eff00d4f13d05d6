"""`harness try`: test a branch as it would be after merging, on this machine or in CI.

- `merge.py` finds the branch and its target, and merges them in a scratch work tree.
- `local.py` runs the merge's suites here.
- `target.py` compares each run with the target: what the branch broke, and what it stops running.
- `alike.py` says whether a test is red in the same way in two runs.
- `reruns.py` reruns the tests that differ on both sides, to rule out chance and test order.
- `bench.py` compares the benchmarks of the merge with those of the target.
- `push.py` pushes the merge to CI instead, and follows its pipeline.
- `render.py` prints the answer of either.

The user's work tree, index, branches and settings are never changed, even when git runs the command
from a hook. Their repository gains only the merge commit. The tries that are asked for in a comment
are the bot's, in `bot/trybuild.py`.
"""
