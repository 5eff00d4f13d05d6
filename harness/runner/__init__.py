"""Runs a suite under supervision: a `RunRequest` goes in, and a `Run` comes out.

One run goes through these files, in this order:

1. `request.py` says what to run, and `run.py` has the steps, in `run_suite`.
2. `env_choice.py` picks the environment: a lock's, or the installed one.
3. `plan.py` works out pytest's arguments and variables. `environment.py` describes the packages and
   the machine, for the report and the ledger. `setup.py` then runs the suite's `setup` commands.
4. `passes.py` has the tests run once, or once for each tool of a sanitizer. In each *pass*,
   `supervisor.py` splits the collected tests into *batches*, and `selection.py` matches ids for it.
5. `executor.py` runs one batch. It starts pytest again and again, until each test of the batch has
   a result. Each start is a *launch*.
6. `launch/` follows the processes of one launch through the events that `harness.plugin` sends. It
   enforces the time limits, and says who is to blame for a death.
7. `results.py` has each result judged by the ledger as it arrives, and `progress.py` passes it on
   to the caller. `session_output.py` gathers the warnings, header lines and seeds.
8. `reruns.py` runs some failed tests again, and `evidence.py` refuses a run that shows nothing.

Beside these:

- `scheduling/` chooses the number of workers, the order of the tests and their shards, and keeps
  tied tests together.
- `gpu/` checks that the GPU works, and places the tests that have special needs.
- `sanitize/` sets up the tools of `--sanitize`, and explains what they find.
- `pytest_args.py` reads the few of pytest's arguments that the harness must understand.
- `doctor.py` makes the checks of a run without running a test.

What must always hold:

- Each collected test gets exactly one result. One that did not run is `missing`, which is never
  green. pytest's exit status and its own reports are no evidence of a pass.
- Only what had started and not finished is blamed for a crash or a hang. If nothing had, the run
  gets a problem, and no test is blamed.
- An objection from any process of any launch is a problem of the run, and nothing clears it.
- A fault of the machine is never charged to a test: the results that it touched are discarded.
- No process outlives its launch.
"""

from harness.runner.env_choice import choose_env
from harness.runner.progress import Progress
from harness.runner.request import RunRequest
from harness.runner.run import ask_pytest, raise_if_interrupted, run_suite

__all__ = [
    "Progress",
    "RunRequest",
    "ask_pytest",
    "choose_env",
    "raise_if_interrupted",
    "run_suite",
]
