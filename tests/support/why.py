"""Calling `harness why`, and small projects that it has to explain."""

import json
import shlex
import shutil

from tests.support.project import XDIST_ALONE

COUNTED = """
    def count(name):
        with open({folder!r} + "/" + name, "a") as log:
            log.write("x")
            return log.tell()
"""


def start(project):
    """Give a project a module `lib` that its tests can import, with `VALUE = 1`."""
    project.env.update(XDIST_ALONE)
    project.write("pytest.ini", "[pytest]\npythonpath = .\n")
    project.write(".gitignore", "__pycache__\n.pytest_cache\n")
    set_value(project, 1)


def set_value(project, value):
    # Python would take bytecode of the same second for that of the new file, which is as long.
    shutil.rmtree(project.root / "__pycache__", ignore_errors=True)
    project.write("lib.py", f"VALUE = {value}\n")


def add_value_test(project, name="test_it.py", expected=1):
    project.write(
        f"tests/{name}", f"import lib\ndef test_value(): assert lib.VALUE == {expected}\n"
    )


def add_counter(project, name="test_it.py"):
    """Give a test file `count(name)`, which returns 1, 2, 3 and so on, across all processes."""
    project.add_test(COUNTED.format(folder=str(project.root.parent)), name)


def filler(project, commits):
    """Make commits that change nothing of interest."""
    for _ in range(commits):
        project.commit("Nothing")


def why(project, *args, code=0, **how):
    """Run `harness why`, check its exit code, and return its output and `why.json`."""
    out = project.root.parent / "why"
    called = project.harness("why", "--out", out, *args, **how)
    assert called.code == code, called.output
    report = out / "why.json"
    return called.output, json.loads(report.read_text()) if report.exists() else None


def only_answer(project, *args, **how):
    """Run `harness why`, and return its one answer, with the number of trials added."""
    output, found = why(project, *args, **how)
    assert len(found["answers"]) == 1, output
    return {**found["answers"][0], "trials": found["trials"], "output": output}


def kinds(found):
    """Return the kind of answer that each test got, by the test's bare name."""
    return {test.split("::")[-1]: one["kind"] for one in found["answers"] for test in one["tests"]}


def exit_codes(project, answer):
    """Run the commands of an answer, and return their exit codes."""
    return [project.harness(*shlex.split(command)[1:]).code for command in answer["commands"]]
