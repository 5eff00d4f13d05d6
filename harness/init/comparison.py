"""The check that a suite collects the tests that pytest alone collects.

Both collect in the suite's environment, so only the suite's paths and arguments can part them. The
check never fails a command: whatever keeps it from being made is told to the user.
"""

import json
import os
import re
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import process
from harness.base.errors import HarnessError
from harness.base.files import file_error
from harness.base.redact import Redactor
from harness.base.text import count, gist, some
from harness.config import CONFIG_NAME, Project
from harness.envs import PLUGIN, ReadyEnv
from harness.envs.env import Say
from harness.init.cost import reason_to_wait
from harness.init.noxfile import NOXFILE, OWN_NOXFILE
from harness.init.other_tools.translate import optional_text
from harness.model import Outcome, test_ids
from harness.runner import RunRequest, run_suite
from harness.runner.env_choice import choose_env
from harness.runner.plan import variables_for
from harness.runner.run import raise_if_interrupted

#: The seconds that pytest alone may take to collect.
TIMEOUT = 600
MAX_NAMED = 5

#: pytest's exit codes for a collection that found tests, and for one that found none.
_COLLECTION_ENDED = (0, 5)
_AGAIN = "`harness init --compare`"
# This starts pytest as `python -m pytest` does, and writes down what it collects.
_PLAIN_PYTEST = """
import json, os, sys

sys.path[0] = os.getcwd()
import pytest

out, failed = sys.argv.pop(1), []

class Recorder:
    def pytest_collectreport(self, report):
        if report.failed:
            failed.append(report.nodeid)

    def pytest_collection_finish(self, session):
        root, tests = str(session.config.rootpath), [item.nodeid for item in session.items]
        with open(out, "w") as file:
            json.dump({"root": root, "tests": tests, "failed": failed}, file)

sys.exit(pytest.main(plugins=[Recorder()]))
"""


@dataclass(frozen=True)
class Collected:
    """The ids that one side collected."""

    tests: tuple[str, ...]
    #: The files that could not be collected, each with the cause if that is known.
    failed: dict[str, str]


def compare_with_pytest(project: Project, say: Say, *, at_any_cost: bool) -> list[str]:
    """Collect a suite and a plain `pytest`, and return the lines that tell the user the outcome.

    The suite is the first that needs no GPU. Unless `at_any_cost`, nothing is compared if its
    environment would take long to install.
    """
    suites = project.config.suites
    suite = min(suites, key=lambda name: suites[name].needs_gpu)
    request = RunRequest(project=project, suite=suite, collect_only=True, save_durations=False)
    undone = f"note: the suite '{suite}' was not compared with pytest alone"
    try:
        if not at_any_cost and (reason := reason_to_wait(request)):
            return [f"{undone}, since {reason}; {_AGAIN} does it all the same"]
        with choose_env(request).open(say) as ready:
            # pytest-cov would replace the project's coverage data and reports.
            args = ("--no-cov",) if "pytest-cov" in ready.packages else ()
            request = replace(request, pytest_args=args)
            theirs = _collect_alone(request, ready)
        ours = _collect_suite(request)
    except (HarnessError, OSError) as raised:
        error = raised if isinstance(raised, HarnessError) else file_error(raised)
        return [f"{undone}, since {error.message}\n  fix: {error.fix}; then run {_AGAIN}"]
    return _describe(suite, ours, theirs)


def _collect_suite(request: RunRequest) -> Collected:
    run = run_suite(request)
    raise_if_interrupted(run)
    for problem in run.problems:
        raise HarnessError(f"the suite stopped: {problem.message}", problem.fix or "correct that")
    tests = tuple(test.id for test in run.tests if test.outcome is Outcome.NOT_RUN)
    failures = {test.id: test.failures[0] for test in run.tests if test.failures}
    return Collected(
        tests, {name: f"{one.raises}: {gist(one.message)}" for name, one in failures.items()}
    )


def _collect_alone(request: RunRequest, env: ReadyEnv) -> Collected:
    """Collect with no path, no argument of the suite and no plugin of the harness."""
    root, variables = request.project.root, variables_for(request, env)
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
        out = Path(scratch, "collected.json")
        args = ["--collect-only", "-p", f"no:{PLUGIN}", *request.pytest_args]
        args += [f"--ignore={name}" for name in _our_noxfiles(root)]
        done = process.run(
            [env.python, "-c", _PLAIN_PYTEST, out, *args],
            cwd=root,
            env=variables,
            unset=os.environ.keys() - variables.keys(),
            timeout=TIMEOUT,
        )
        found = json.loads(out.read_text()) if out.exists() else None
    if found is None or (done.code not in _COLLECTION_ENDED and not found["failed"]):
        lines = Redactor(variables)(done.stderr.strip() or done.stdout.strip()).splitlines()
        shown = "".join(f"\n  {line}" for line in [line for line in lines if line][-MAX_NAMED:])
        message = f"pytest alone stopped with {process.describe_exit(done.code)}:{shown}"
        raise HarnessError(message, f"correct that, or add to {CONFIG_NAME} what the tests lack")

    def from_root(test: str) -> str:
        # pytest's ids start at its settings, which may be in a folder above.
        path, inside = test_ids.split(test)
        path = os.path.relpath(Path(found["root"], path), root) if path else path
        return test_ids.join(path, inside) if inside else path

    return Collected(
        tuple(map(from_root, found["tests"])), dict.fromkeys(map(from_root, found["failed"]), "")
    )


def _our_noxfiles(root: Path) -> list[str]:
    """Return the file of our sessions, which `init` has added and is no test of the project."""
    return [n for n in (NOXFILE, OWN_NOXFILE) if "harness.sessions" in optional_text(root / n)]


def _describe(suite: str, ours: Collected, theirs: Collected) -> list[str]:
    """Word how the two collections compare, and which files neither could collect."""
    mine, plain = _functions(ours), _functions(theirs)
    collects, tests = f"the suite '{suite}' collects", count(len(ours.tests), "test")
    if mine == plain:
        lines = [f"{collects} what pytest alone collects: {tests}"]
    else:
        sides = {"pytest alone": plain - mine, "the suite": mine - plain}
        parts = [
            f"note: {collects} {tests} and pytest alone {len(theirs.tests):,}, and they differ",
            *(
                f"only {side}: {some(sorted(only), MAX_NAMED)}"
                for side, only in sides.items()
                if only
            ),
            f"fix: unless that is meant, change its 'paths' or 'pytest-args' in {CONFIG_NAME}",
        ]
        lines = ["\n  ".join(parts)]
    if failed := sorted(ours.failed):
        parts = [
            f"note: {some(failed, MAX_NAMED)} can't be collected, so a run will be red",
            f"{failed[0]}: {ours.failed[failed[0]]}",
            "fix: if a package or a variable is missing, add it to the suite's 'requires' or 'env'",
        ]
        lines.append("\n  ".join(parts))
    return lines


def _functions(collected: Collected) -> Counter[str]:
    """Count the tests of each function, since parameters may differ from one start to the next."""
    names = (test_ids.function_of(test_ids.without_group(test)) for test in collected.tests)
    return Counter([*(re.sub(r"#\d+$", "", name) for name in names), *collected.failed])
