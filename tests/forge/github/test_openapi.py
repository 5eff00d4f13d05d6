"""The check of the double's requests and replies against GitHub's description."""

import pytest

from tests.support.github import endpoints
from tests.support.github.openapi.check import Violation, operations, shown

ROOT = "/repos/group/project"
DISPATCH = f"{ROOT}/actions/workflows/harness.yml/dispatches"


@pytest.mark.parametrize(
    ("method", "path", "query", "body", "said"),
    [
        ("GET", f"{ROOT}/merge_requests", "", b"", "has no GET"),
        ("PUT", f"{ROOT}/pulls/1", "", b"", "has no PUT"),
        ("GET", f"{ROOT}/pulls/first", "", b"", "has no GET"),
        ("GET", f"{ROOT}/pulls", "order=asc", b"", "no parameter order"),
        ("GET", f"{ROOT}/pulls", "state=opened", b"", "'opened' is not one of"),
        ("GET", f"{ROOT}/pulls", "per_page=all", b"", "not of type 'integer'"),
        ("GET", f"{ROOT}/pulls", "", b'{"a": 1}', "takes no body"),
        ("POST", DISPATCH, "", b"", "not of type 'object'"),
        ("POST", DISPATCH, "", b'{"inputs": {}}', "'ref' is a required property"),
        ("POST", DISPATCH, "", b'{"ref": "main", "sha": "abc"}', "no field"),
    ],
)
def test_a_wrong_request_is_refused(quick, method, path, query, body, said):
    with pytest.raises(Violation, match=said):
        quick.api.answer(method, path, query, {}, body)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (lambda: shown("job", conclusion="failed"), "conclusion"),
        (lambda: shown("job", id="1"), "not of type 'integer'"),
        (lambda: shown("job", name=None), "not of type 'string'"),
        (lambda: shown("job", exit_code=3), "no field"),
        (lambda: {"id": 1}, "required property"),
        (lambda: endpoints.Reply(201, shown("job")), "never answers 201"),
    ],
)
def test_a_wrong_reply_is_refused_even_after_a_right_one(quick, monkeypatch, reply, said):
    def ask_for(answer):
        served = ("read", lambda call, job_id: answer())
        monkeypatch.setitem(endpoints.ENDPOINTS, "actions/get-job-for-workflow-run", served)
        return quick.bot.forge.job(1)

    assert ask_for(lambda: shown("job", conclusion="failure"))
    with pytest.raises(Violation, match=said):
        ask_for(reply)


def test_the_subset_has_just_the_operations_that_the_double_serves():
    methods = ("GET", "POST", "PUT", "PATCH", "DELETE")
    assert {one.id for method in methods for one in operations(method)} == set(endpoints.ENDPOINTS)
