"""The interpreter that the other tests trust, against the rules in GitHub's documentation."""

import pytest

from tests.ci.github.commands import obeyed
from tests.support.github.actions import Workflow
from tests.support.github.expressions import Scope, evaluate, holds

NEEDS = {"needs": {"a": {"result": "success"}, "b-c": {"result": "failure"}}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("'Main' == 'mAIN'", True),
        ("inputs.absent == ''", True),
        ("'1' == 1 && null == 0 && 'a' != 0", True),
        ("!'' == true", True),
        ("'a' || 'b' && ''", "a"),
        ("false && 'a' || 'it''s'", "it's"),
        ("startsWith('Refs/x', 'refs/') && !contains(null, 'a')", True),
        ("format('{{{0}}}{1}', 'a', null)", "{a}"),
        ("needs.*.result", ["success", "failure"]),
        ("contains(needs.*.result, 'fail')", False),
        ("needs['b-c'].result", "failure"),
    ],
)
def test_an_expression_has_its_documented_value(text, value):
    assert evaluate(text, Scope(NEEDS)) == value


def test_a_condition_without_a_status_function_needs_success():
    conditions = [None, "true", "${{ always() }}", "!cancelled()", "failure() && false"]
    after_failure = Scope({}, success=False, failure=True)
    assert [holds(one, after_failure) for one in conditions] == [False, False, True, True, False]


def workflow(jobs, **inputs):
    jobs = {key: {"runs-on": "x", "steps": [{"run": "ls"}], **keys} for key, keys in jobs.items()}
    files = {".github/workflows/a.yml": str({"on": "workflow_dispatch", "jobs": jobs})}
    return Workflow(
        files, "a.yml", {"github": {"event_name": "workflow_dispatch"}, "inputs": inputs}
    )


def test_a_skip_spreads_past_a_job_that_always_runs():
    run = workflow({"c": {"needs": "b"}, "b": {"needs": "a", "if": "always()"}, "a": {}})
    results = {"a": "skipped", "b": "success"}
    assert [(job.id, run.should_run(job, results)) for job in run.jobs] == [
        ("a", True),
        ("b", True),
        ("c", False),
    ]


@pytest.mark.parametrize(
    ("jobs", "inputs", "cause"),
    [
        ({"a": {}}, {"locks": ""}, "Unexpected inputs"),
        ({"a": {"needs": "b"}}, {}, "unknown job"),
        ({"a": {"needs": "a"}}, {}, "cycle"),
        ({"1a": {}}, {}, "id of a job"),
        ({"a": {"tags": []}}, {}, "unexpected key"),
        ({"a": {"if": "gitlab.ref"}}, {}, "named-value"),
        ({"a": {"name": "${{ 1 =="}}, {}, "not closed"),
    ],
)
def test_an_invalid_run_is_refused(jobs, inputs, cause):
    with pytest.raises(ValueError, match=cause):
        workflow(jobs, **inputs)


def test_commands_are_obeyed_in_both_forms_unless_their_own_stream_has_stopped_them():
    out = "::stop-commands::k\n::error::a\n::k::\n  ::error::b\nsee ##[error]c\nsee ::error::d"
    assert [one.data for one in obeyed(out, "::error::e")] == ["b", "c", "e"]
