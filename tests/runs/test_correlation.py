import pytest

from harness.runs.correlation import correlations
from tests.support.runs import failed, make_run, passed, skipped

TEST = "tests/test_it.py::test_a"


def on(python="3.12.1", numpy="2.4", **facts):
    packages = {"numpy": numpy, **facts.pop("more", {})}
    return {"python": python, "packages": packages, **facts}


@pytest.mark.parametrize(
    ("bad", "good", "phrase"),
    [
        ([on(numpy="2.5"), on("3.13.0", "2.5")], [on(), on("3.13.0")], "only with numpy 2.5"),
        ([on(numpy="2.9"), on(numpy="2.10")], [on()], "only with numpy 2.9 or newer"),
        ([on("3.9.1"), on("3.10.1")], [on()], "only with Python 3.10 or older"),
        ([on("3.12.2")], [on()], "only with Python 3.12.2"),
        ([on(runner="b")], [on(runner="a")], "only on runner b"),
        ([on(runner="b"), on("3.13.0", runner="b")], [on(runner="a")], "only on runner b"),
        ([on(numpy="2.5", runner="b")], [on(runner="a")], "only with numpy 2.5"),
        ([on()], [on(more={"scipy": "1"})], "only without scipy"),
        ([on(variables={"OMP_NUM_THREADS": "1"})], [on()], "only with OMP_NUM_THREADS=1"),
        ([on(suite="gpu", driver="580", more={"cupy": "14"})], [on()], "only in suite gpu"),
        (
            [on("3.13.0", "2.5")],
            [on()],
            "only with Python 3.13, with numpy 2.5 (these runs can't tell which matters)",
        ),
        (
            [on("3.13.0", "2.5")],
            [on("3.13.0"), on(numpy="2.5")],
            "only with Python 3.13.0 and with numpy 2.5 together",
        ),
        ([on(), on("3.13.0")], [], "in all 2 runs that ran it"),
        (
            [on()],
            [on(), on(numpy="2.3")],
            "in one run and not in another with nothing changed, so it may be flaky",
        ),
        ([on(numpy="2.3"), on(numpy="2.5")], [on()], None),
    ],
)
def test_the_phrase_names_what_separates_the_failing_runs_from_the_others(bad, good, phrase):
    runs = [make_run(failed(TEST), **facts) for facts in bad]
    runs += [make_run(passed(TEST), **facts) for facts in good]
    assert correlations(runs, {TEST}).get(TEST) == phrase


def test_a_skip_is_no_evidence():
    runs = [make_run(failed(TEST), **on(numpy="2.5")), make_run(skipped(TEST), **on())]
    assert correlations(runs, {TEST}) == {}
