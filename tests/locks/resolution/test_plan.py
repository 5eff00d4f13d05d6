import pytest

from tests.support.locks import suites

pytestmark = pytest.mark.usefixtures("alpha_and_beta")


@pytest.mark.slow
def test_pins_move_only_when_asked_and_each_move_is_printed(project, index, locked):
    project.configure(requires=["alpha"])
    locked.lock()
    before = locked.path().read_text()
    index.publish("alpha", "2.0", requires=["beta"], uploaded="2022-01-01")
    index.publish("beta", "2.0", uploaded="2022-06-01")
    index.publish("beta", "1.0", tag="py2-none-any")
    assert "nothing moved" in locked.lock()
    assert locked.path().read_text() == before

    assert "beta 1.0 -> 2.0" in locked.lock("--upgrade", "Beta")
    assert locked.pins()["alpha"] == "1.0"
    moved = locked.lock("--as-of", "2022-01-01")
    assert "alpha 1.0 -> 2.0" in moved
    assert "beta 2.0 -> 1.0" in moved
    assert "beta 1.0 -> 2.0" in locked.lock("--upgrade")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--upgrade", "alpah"], "did you mean 'alpha'"),
        (["--as-of", "01/02/2024"], "is not a date"),
        (["--as-of", ""], "is not a date"),
        (["alpha"], "only after --upgrade"),
        (["--check", "--upgrade"], "changes nothing"),
    ],
)
def test_wrong_flags_are_refused_and_write_nothing(project, locked, args, cause):
    project.configure(requires=["alpha"])
    called = locked.harness("lock", *args)
    assert (called.code, cause in called.output) == (2, True), called.output
    assert not locked.path().exists()


def test_a_failed_resolve_leaves_every_lock_as_it_was(project, index, locked):
    project.configure(suites=suites(cpu=["beta"], other=["beta"]))
    locked.lock()
    before = locked.path().read_text()
    project.configure(suites=suites(cpu=["alpha"], other=["beta>5"]))
    called = locked.harness("lock")
    assert called.code == 2
    assert "other.txt can't be resolved" in called.output
    assert locked.path().read_text() == before


def test_an_upgrade_respects_a_hold(project, index, locked):
    index.publish("beta", "2.0")
    project.configure(requires=["beta"])
    project.write(
        "lockfiles/holds.yaml", "{format: 1, holds: [{package: beta, at: 1.0, reason: x}]}"
    )
    locked.lock("--upgrade")
    assert locked.pins()["beta"] == "1.0"
