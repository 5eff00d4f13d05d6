import pytest

from harness.config.ci import Role
from harness.forge.gitlab import payloads
from harness.forge.values import JobExit


@pytest.mark.parametrize(
    ("level", "role"),
    [
        (10, None),
        (15, None),
        (20, Role.REPORTER),
        (25, Role.REPORTER),
        (30, Role.DEVELOPER),
        (40, Role.MAINTAINER),
        (50, Role.OWNER),
        (60, Role.OWNER),
    ],
)
def test_a_level_gives_the_highest_role_that_it_reaches(level, role):
    assert payloads.Member(level).translate() is role


@pytest.mark.parametrize("fields", [{"state": "blocked"}, {"membership_state": "awaiting"}])
def test_a_member_who_is_not_active_has_no_role(fields):
    assert payloads.Member(50, **fields).translate() is None


def test_a_bridge_never_fails_through_a_machine():
    job = payloads.Job(1, "downstream", "failed", failure_reason="unknown_failure")
    assert job.translate().machine_failed
    assert not job.translate(is_bridge=True).machine_failed


def test_the_exit_code_is_the_last_in_the_log_even_across_two_chunks():
    chunks = [b"ERROR: Job failed: exit code 1\nERROR: Job fai", b"led: exit code 3\n"]
    assert payloads.read_log(chunks) == JobExit(3)
