"""Which holds a bisection calls for, and where they apply."""

from harness.bisect.result import Bisection, Culprit, Kind, Side
from harness.bump import holds
from harness.locks import Pin, make_lock
from harness.locks.holds import Hold
from harness.model import LockId

PYTHONS = ("3.11", "3.12")


def lock(needs=(), **pins):
    return make_lock(
        Pin(name, version, needs=dict(needs).get(name, ())) for name, version in pins.items()
    )


def found(*culprits):
    return Bisection(
        summary="", suite="", python="", good="", bad="", changed=0, trials=0, culprits=culprits
    )


def culprit(name, kind=Kind.RELEASE, good="2", bad="3", url="", **more):
    side = Side((f"{name}==2",), "", url=url)
    return Culprit(
        package=name,
        kind=kind,
        last_good=good,
        first_bad=bad,
        tests=("t",),
        good=side,
        bad=side,
        **more,
    )


def constraints(bisection, old, new):
    return [hold.constraint for hold in holds.holds_for(bisection, old, new)]


def test_of_a_pair_only_one_is_held():
    pair = found(culprit("a", together_with=("b",)), culprit("b", together_with=("a",)))
    assert constraints(pair, lock(a="1", b="1"), lock(a="4", b="4")) == ["a<=2"]


def test_a_git_pin_is_held_at_the_url_of_its_good_side():
    url = f"git+https://example.invalid/a@{'1' * 40}"
    in_git = found(culprit("a", Kind.COMMIT, "1" * 40, "2" * 40, url))
    assert constraints(in_git, lock(), lock()) == [f"a @ {url}"]


def test_an_added_culprit_holds_the_package_that_brought_it_in():
    new = lock({"a": ("via",), "via": ("x",)}, a="2", b="2", via="1", x="1")
    added = found(culprit("x", Kind.ADDED, None, "1"))
    assert constraints(added, lock(a="1", b="1"), new) == ["a<=1"]


def test_a_hold_spares_a_suite_whose_lock_is_past_it():
    cpu, gpu = LockId("cpu", "3.12"), LockId("gpu", "3.12", 13)
    hold = Hold("a", "2", "r")
    assert holds.scoped(hold, cpu, {cpu: lock(a="1"), gpu: lock(a="1")}).suites == ()
    assert holds.scoped(hold, cpu, {cpu: lock(a="1"), gpu: lock(a="3")}).suites == ("cpu",)


def test_a_hold_is_lifted_for_one_python_and_merged_across_all():
    hold = Hold("a", "2", "r")
    [rest] = holds.without([hold], hold, "3.12", PYTHONS)
    assert rest.pythons == ("3.11",)
    assert holds.merged([rest, Hold("a", "2", "r", pythons=("3.12",))], PYTHONS) == (hold,)
