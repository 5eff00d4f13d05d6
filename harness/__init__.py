"""A regression test harness and GPU CI runner. The public Python API is `harness.sessions`.

Imports point down this list, and import-linter checks that.

- `sessions.py` and `cli/` are the ways in, from nox and from the command line.
- `init/` sets a project up to use the harness.
- `bot/` answers commands in merge requests, and runs the merge queue.
- `trybuild/` tests the merge of a branch before it lands.
- `forge/` talks to the server that hosts the repository.
- `ci/` plans the CI jobs, and writes their files.
- `bump/` upgrades the locks as far as the tests allow.
- `why/` explains a red run, whatever its cause.
- `bisect/` finds the release or the commit that broke a test.
- `trials/` runs some tests on given code with given pins, and remembers the results.
- `reports/` shows runs in a terminal, and as Markdown, HTML and JUnit.
- `runs/` stores, merges, compares and reproduces runs.
- `runner/` starts and supervises pytest, and turns a `RunRequest` into a `Run`.
- `ledger/` lists the known-broken tests, and gives each outcome its verdict.
- `envs/` provides the environment that the tests run in.
- `locks/` resolves, reads and checks the locks.
- `machine/` describes the GPUs, cores and Pythons that there are, and `uv/` calls uv.
- `config/` reads `harness.yaml`.
- `model/` has the values that all of these share.
- `base/` has errors, files, YAML, processes and git.
- `plugin/` is the only code inside the environment under test, and imports none of the rest.
"""

__version__ = "0.1.0"
