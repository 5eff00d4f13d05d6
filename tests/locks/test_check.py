import re

import pytest

from harness.config import load_project
from harness.locks import check_locks
from tests.support.locks import suites
from tests.support.project import PYTHON, REPO

pytestmark = pytest.mark.usefixtures("alpha_and_beta")


def test_the_committed_locks_are_up_to_date():
    assert check_locks(load_project(REPO)) == []


@pytest.mark.parametrize(
    ("requires", "cause"),
    [
        (["alpha>=2"], "now asks for alpha>=2, the lock has 1.0"),
        (["alpha>=0.5"], "now asks for alpha>=0.5"),
        (["alpha[more]"], "now asks for alpha[more]"),
        (["alpha", "gamma"], "gamma, which the lock lacks"),
        ([], "no longer asks for alpha"),
    ],
)
def test_a_changed_requirement_is_noticed_offline(project, index, locked, requires, cause):
    project.configure(requires=["alpha"])
    locked.lock()
    project.configure(requires=["Alpha", "pytest"])
    index.requests.clear()
    assert locked.harness("lock", "--check").code == 0
    project.configure(requires=requires)
    called = locked.harness("lock", "--check")
    assert (called.code, cause in called.output) == (2, True), called.output
    assert index.requests == []


@pytest.mark.parametrize(
    ("pattern", "new", "cause"),
    [
        (r"beta==1.0 \\\n.*\n", "", "alpha needs beta, which the lock lacks"),
        (r"beta==1.0 \\\n.*\n", "beta==1.0\n", "beta has neither a hash nor a full commit"),
        (r"# python: .*", "# python: 3.9", "resolved for Python 3.9"),
    ],
)
def test_a_lock_edited_by_hand_fails_the_check_and_is_mended(project, locked, pattern, new, cause):
    project.configure(requires=["alpha"])
    locked.lock()
    good = locked.path().read_text()
    locked.path().write_text(re.sub(pattern, new, good))
    assert cause in locked.harness("lock", "--check").output
    locked.lock()
    assert locked.path().read_text() == good


def test_a_lock_that_no_suite_owns_is_named_and_then_removed(project, locked):
    project.configure(suites=suites(cpu=[], gone=[]))
    locked.lock()
    notes = project.write(f"lockfiles/py{PYTHON}/notes.txt", "alpha==1.0")
    project.configure()
    assert "gone.txt belongs to no suite" in locked.harness("lock", "--check").output
    locked.lock()
    assert (locked.path("gone").exists(), notes.exists()) == (False, True)
