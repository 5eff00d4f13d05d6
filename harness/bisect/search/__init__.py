"""The search for culprits, as pure functions that put questions to an `Oracle`.

The search starts from two *ends*: pins on which some tests pass, and pins on which they fail. An
*environment* is a mix of the two, and a *trial* is one run of the tests in it. For one test, the
answer is good, bad (the same failure as at the bad end), other (a different failure) or untestable
(no such environment). Only good and bad move the search on. It takes one test at a time:

1. **Ends.** Run the bad end until it fails, and the good end until it passes. If either does not
   within a few runs, name no culprit.
2. **Pins.** Move half of the differing pins from one side to the other, and let the trial replace
   the good side or the bad side. Repeat until the sides differ in one pin, or in a few that can
   only move together.
3. **Releases.** Search that package's releases for the *boundary*: the last good release and the
   first bad one. Releases that give no answer are stepped around, and are named if they lie
   between those two.
4. **Lockstep.** If the boundary forces other pins along, part them with mixes that ignore declared
   bounds. A guilty follower has its own releases searched. Pins that can't be parted are rivals,
   and none of them is blamed alone.
5. **Commits.** If the oracle knows the commits within the boundary, search those as in step 3.
6. **Confirmation.** Run the two sides again. The oracle has been told of the suspect by then.
7. **Pairs.** Upgrade that package alone at the good end. If the test still passes, the package
   needs a partner, so repeat steps 2 to 6 to find it. Packages that fail only together are one
   *cause*.
8. **Several causes.** Hold the package back at the bad end. If the test still fails, take the
   package out of the bad end, and go back to step 2 for the next cause.

The steps get their answers from a `Judge`. The first judge takes the test to be *steady*: it
believes one run, and confirms with twelve. If two runs in one environment ever disagree, the steps
start over with a judge for *flaky* tests, which reuses the runs of each environment that it meets
again. It keeps a posterior over where the rate of failure rises, with "nothing changed" among the
candidates, and repeats runs until that is sure enough to answer.

A trial runs all the tests and is remembered. So a test that gave the same answers as the one just
searched shares its culprits, and any other test reuses the trials that it can.

- `causes.py` has `search`, the entry point, with steps 1, 7 and 8.
- `steady.py` and `flaky.py` are the two judges, each with its own step 6.
- `posterior.py` has the statistics of a flaky test.
- `packages.py` is step 2.
- `releases.py` is steps 3 and 5.
- `lockstep.py` is step 4.
- `binary.py` is a binary search in which some points give no answer.
- `evidence.py` keeps the runs of one test.
- `oracle.py` is the protocol through which the search learns anything.
- `pins.py` has sets of pins, and the ways to mix them. `boundary.py` has what the steps find.

`timing/` asks whether a benchmark is slower, with a third judge for steps 2 to 5.

Two small searches stand beside it, and take a plain function:

- `stride.py` steps back through history for a good end.
- `subset.py` finds the few items that show an effect, such as polluters or uncommitted files.

What must always hold:

- This package imports nothing from the rest of the harness, and does no I/O. Its tests answer from
  simulated worlds, and the same search bisects the project's commits as if they were one package.
- Blame rests on two environments that differ only in what is blamed, and on runs of both that were
  made after it became the suspect.
- One culprit of a steady test takes at most ⌈log2 changed pins⌉ + ⌈log2 releases⌉ + 6 environments,
  and 12 more runs. With a single package it takes ⌈log2 releases⌉ + 2 environments. It can take
  more if some mixes fail in another way, or if a guilty follower has to be told from other
  followers or has several releases within its leader's step.
"""
