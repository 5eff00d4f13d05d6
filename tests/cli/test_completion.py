import pytest


@pytest.mark.slow
def test_a_shell_completes_suites(project):
    assert "_HARNESS_COMPLETE" in project.harness("completion", "bash").stdout
    env = {"_HARNESS_COMPLETE": "bash_complete", "COMP_WORDS": "harness run c", "COMP_CWORD": 2}
    assert project.harness(env=env).stdout.strip() == "plain,cpu"
