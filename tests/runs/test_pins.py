import pytest

from harness.base.errors import InputError
from harness.model import Drift
from harness.runs import pins
from harness.runs.reproduce.plan import plan_reproduction
from tests.support.runs import make_run


def test_options_in_a_reports_lock_are_dropped_and_named():
    options = ["--index-url https://evil.example/simple", "-f /tmp", "-e ./evil"]
    run = make_run(lock_text="\n".join([*options, "alpha==1.0"]))
    assert pins.lock_of(run.environment).text == "alpha==1.0\n"
    said = "\n".join(plan_reproduction(run).left_out)
    assert all(option in said for option in options)


@pytest.mark.parametrize("line", ["-r /etc/passwd", "alpha==1 --config-settings=x=y", "alpha>=1"])
def test_a_lock_with_more_than_pins_is_refused(line):
    with pytest.raises(InputError, match="the report's lock:1"):
        pins.lock_of(make_run(lock_text=line).environment)


def test_installed_packages_cannot_carry_options_either():
    packages = {"alpha": "1.0", "-e": "1", "beta": "1\n-i https://evil.example", "gamma": "2\n"}
    run = make_run(use_installed=True, packages=packages)
    assert pins.lock_of(run.environment).text == "alpha==1.0\n"
    assert len(plan_reproduction(run).left_out) == 3


def test_what_was_installed_wins_over_the_lock_that_it_drifted_from():
    git = f"beta @ git+https://host.example/beta@{'a' * 40}"
    run = make_run(
        use_installed=True,
        lock_text=f"alpha==1.0\n{git}\n",
        packages={"alpha": "2.0", "beta": "0.1"},
        drift=(Drift("alpha", "1.0", "2.0"),),
    )
    assert pins.lock_of(run.environment).text == f"alpha==2.0\n{git}\n"
