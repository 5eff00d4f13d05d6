"""Properties of `add` and `prune` together, on random results."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.ledger import Judge
from harness.ledger.commands.add import AddRequest, plan_add
from harness.ledger.commands.prune import plan_prune
from harness.model import Gpu
from tests.support.ledger import after, failing, failure, ledger, matrix, result, run, verdicts

pytestmark = pytest.mark.slow

TESTS = [
    *(f"tests/a.py::f[{kind}-{size}]" for kind in ("int", "a*", r"\xb5", "x[0]") for size in "12"),
    "tests/a.py::f2",
    "tests/a.py::C::f",
    "tests/a.py::C::g[a: #b]",
    "tests/sub/b.py::f",
    "tests/sub/b.py::g",
]
CAUSES = [
    failure("ValueError", "bad shape (3, 4) at 0x7f3a"),
    failure("ValueError", "bad shape (5,) at 0x11"),
    failure("KeyError", "'x'"),
    failure("AssertionError", "assert 1 == 2"),
    failure("SIGSEGV", "died", "crashed"),
    failure("", "after 3 s", "timeout"),
]
A100, H100 = (Gpu("0", f"NVIDIA {name}", "", 0, 0) for name in ("A100", "H100"))
PLACES = [
    {"python": "3.11.2", "packages": {"numpy": "1.26.4"}},
    {"python": "3.12.4", "packages": {"numpy": "2.1.0"}},
    {"python": "3.13.0", "packages": {"numpy": "2.1.0"}},
    {"python": "3.13.0", "packages": {"numpy": "2.2.0rc1"}},
    {"suite": "gpu", "cuda": 12, "gpus": (A100,), "packages": {"cupy-cuda12x": "13.6.0"}},
    {"suite": "gpu", "cuda": 13, "gpus": (A100,), "packages": {"cupy-cuda13x": "14.0.0"}},
    {"suite": "gpu", "cuda": 13, "gpus": (H100,), "packages": {"cupy-cuda13x": "14.0.0"}},
]
LOCKS = matrix(
    *({**place, "python": place.get("python", "3.12")[:4], "gpus": ()} for place in PLACES),
    key_packages=("cupy", "numpy"),
)
HEAD = "# Keep this.\n"


@st.composite
def random_runs(draw, distinct):
    places = draw(
        st.lists(st.sampled_from(range(len(PLACES))), min_size=1, max_size=4, unique=distinct)
    )
    chance = draw(st.randoms(use_true_random=True))
    causes = chance.sample(CAUSES, 2)
    ways = [[], "skipped", None, causes[:1], causes[:1], causes[1:], causes]
    usual = {test: chance.choice(ways) for test in TESTS}
    if chance.random() < 0.4:
        usual = dict.fromkeys(TESTS, causes[:1])
    runs = []
    for place in places:
        drawn = {t: usual[t] if chance.random() < 0.8 else chance.choice(ways) for t in TESTS}
        if chance.random() < 0.15:
            drawn = {test: way for test, way in drawn.items() if "b.py" not in test}
            drawn["tests/sub/b.py"] = [failure("ImportError", phase="collect")]
        results = [
            failing(test, *way) if way and way != "skipped" else result(test, way or "passed")
            for test, way in drawn.items()
            if way is not None
        ]
        runs.append(run(*results, **PLACES[place]))
    return runs, chance


def added(runs):
    return after(HEAD, lambda known: plan_add(known, runs, AddRequest("Known."), LOCKS))


@settings(max_examples=150)
@given(random_runs(distinct=False))
def test_after_add_the_runs_are_green_and_any_new_failure_is_red(drawn):
    runs, _ = drawn
    text = added(runs)
    known = ledger(text)
    assert text.startswith(HEAD)
    ever_failed = {one.id for each in runs for one in each.tests if one.failures}
    for each in runs:
        judge = Judge(known, each.environment)
        for one in each.tests:
            assert judge(one).verdict.is_green
            assert judge(failing(one.id, failure("MemoryError"))).verdict == "regression"
            other_words = failure("ValueError", "another bug")
            assert judge(failing(one.id, *one.failures, other_words)).verdict == "regression"
            passes = one.outcome == "passed" and judge(one).verdict != "flaky"
            if passes or ever_failed.isdisjoint([one.id, one.id.partition("::")[0]]):
                assert {judge(failing(one.id, cause)).verdict for cause in CAUSES} == {"regression"}
    assert not plan_add(known, runs, AddRequest("Again."), LOCKS).added


@settings(max_examples=200)
@given(random_runs(distinct=True), st.booleans())
def test_after_prune_nothing_is_fixed_and_no_other_verdict_has_changed(drawn, by_hand):
    runs, chance = drawn
    text = added(runs)
    if by_hand:
        patterns = ["tests/a.py", "tests/a.py::f[*-1]", "tests/a.py::C", "tests/sub", *TESTS[-5:]]
        whens = [{}, {"suite": "gpu"}, {"python": [3.12, 3.13]}, {"packages": {"numpy": "<3"}}]
        entries = [
            {"test": chance.sample(patterns, 2), "reason": "By hand.", "when": when}
            for when in chance.sample(whens, 2)
        ]
        text = HEAD + yaml.safe_dump(entries, default_flow_style=chance.choice([None, True, False]))
    rate = chance.choice([0.1, 0.5, 1])
    healed = [
        replace(
            each,
            tests=tuple(
                result(one.id) if "::" in one.id and chance.random() < rate else one
                for one in each.tests
            ),
        )
        for each in runs
    ]
    pruned = after(text, lambda known: plan_prune(known, healed, LOCKS))
    assert pruned.startswith(HEAD)
    for each in healed:
        before = verdicts(ledger(text), each)
        expected = {test: "pass" if was == "fixed" else was for test, was in before.items()}
        assert verdicts(ledger(pruned), each) == expected
    assert not plan_prune(ledger(pruned), healed, LOCKS).replaced

    # Under a lock that no run was made under, each known test is still listed as it was.
    ran = {
        (each.environment.suite, each.environment.python, each.environment.cuda) for each in runs
    }
    tests = set(TESTS).intersection(*({one.id for one in each.tests} for each in runs))
    for place in PLACES:
        other = run(*(failing(test, CAUSES[0]) for test in tests), **place)
        if (other.environment.suite, other.environment.python, other.environment.cuda) not in ran:
            assert verdicts(ledger(pruned), other) == verdicts(ledger(text), other)
