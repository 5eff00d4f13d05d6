"""A report that has the right types may still hold anything."""

import contextlib
import io
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.base.errors import Exit, InputError
from harness.model import Environment, Failure, Outcome, Problem, Result, Run, Shard, Verdict
from harness.reports import html, junit, markdown, terminal
from harness.reports.terminal.diff import print_diff
from harness.reports.terminal.history import print_history
from harness.runs import diff, pins, report_json
from harness.runs.history import read_history
from harness.runs.merge import merge_runs
from harness.runs.reproduce.plan import plan_reproduction

words = st.lists(st.sampled_from(["a", "/", "::", "[", "-", "3.9", "\n", "::fixture:"]), max_size=4)
texts = words.map("".join)
numbers = st.sampled_from([-1, 0, 1, 2, 10**12])
outcomes = st.sampled_from(Outcome)


def several(strategy):
    return st.lists(strategy, max_size=3).map(tuple)


failures = st.builds(Failure, outcomes, texts, message=texts, details=texts)
results = st.builds(
    Result,
    *(texts, outcomes, st.sampled_from(Verdict), numbers, several(failures)),
    retried=several(failures),
    depends_on_order=st.booleans(),
)
environments = st.builds(
    Environment,
    **dict.fromkeys(("suite", "python", "lock_text", "commit"), texts),
    packages=st.dictionaries(texts, texts, max_size=2),
)
runs = st.builds(
    Run,
    **{"id": texts, "started": texts, "environment": environments, "tests": several(results)},
    pytest_args=several(texts),
    shard=st.none() | st.builds(Shard, numbers, numbers, several(texts)),
    problems=several(st.builds(Problem, texts, st.sampled_from(Exit))),
)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(runs, min_size=1, max_size=3))
def test_every_report_can_be_made_of_it_and_none_is_greener_than_its_runs(given_runs):
    merged = merge_runs(given_runs)
    assert merged.exit_code >= max(run.exit_code for run in given_runs)
    has_red = any(
        element.tag in ("failure", "error")
        for element in ElementTree.fromstring(junit.render(merged.runs)).iter()
    )
    assert has_red == bool(merged.exit_code)
    html.render(merged)
    markdown.render(merged)
    report_json.encode_merged(merged.runs, merged.exit_code)
    with contextlib.redirect_stdout(io.StringIO()):
        terminal.print_merged(merged)
        print_diff(diff.compare(given_runs[0], given_runs[-1]))
        print_history(read_history(given_runs, None), 5)
    with contextlib.suppress(InputError):
        plan_reproduction(given_runs[0])
        pins.lock_of(given_runs[0].environment)
