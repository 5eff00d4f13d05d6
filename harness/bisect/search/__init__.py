"""The search for culprits, as pure functions that put questions to an `Oracle`.

The search starts from two *ends*: pins on which some tests pass, and pins on which they fail. A
*trial* runs the tests on a mix of the two. For one test, its answer is good, bad (the same failure
as at the bad end), other (a different failure) or untestable (no such environment). Only good and
bad move the search on. It takes one test at a time, in these steps:

1. **Ends.** Check that the bad end is bad and the good end is good. If not, name no culprit.
2. **Pins.** Move half of the differing pins from one side to the other, and let the trial replace
   the good side or the bad side. Repeat until the sides differ in one pin, or in a few that can
   only move together.
3. **Releases.** Search that package's releases for the *boundary*: the last good release and the
   first bad one. Releases that give no answer are stepped around, and are named if they lie
   between those two.
4. **Pairs.** Upgrade that package alone at the good end. If the test still passes, the package
   needs a partner, so repeat steps 2 and 3 to find it. Packages that fail only together are one
   *cause*.
5. **Several causes.** Hold the package back at the bad end. If the test still fails, take the
   package out of the bad end, and go back to step 2 for the next cause.
6. **Confirmation.** Run both sides of each boundary again, and many more times if the test may be
   flaky. One answer that changes means that no culprit is named.
7. **Commits.** If the oracle knows the commits within a boundary, search those as in step 3.

A trial runs all the tests and is remembered. So a test that gave the same answers as the one just
searched shares its culprits, and any other test reuses the trials that it can.

- `causes.py` has `search`, the entry point, with steps 1 and 4 to 7.
- `packages.py` is step 2.
- `releases.py` is step 3.
- `binary.py` is a binary search in which some points give no answer.
- `evidence.py` keeps the answers for one test, and decides how many runs confirm them.
- `oracle.py` is the protocol through which the search learns anything.
- `pins.py` has sets of pins, and the ways to mix them.

What must always hold:

- This package imports nothing from the rest of the harness, and does no I/O. Its tests answer from
  simulated worlds, and the same search bisects the project's commits as if they were one package.
- Both sides of a boundary were really tried, and came out good and bad.
- One culprit of a steady test takes at most ⌈log2 changed pins⌉ + ⌈log2 releases⌉ + 6 trials,
  unless some mixes fail in another way.
"""
