import pytest

pytestmark = pytest.mark.usefixtures("alpha_and_beta")


@pytest.mark.parametrize(
    "keys",
    [
        {"indexes": ["https://ci:hunter22@host.invalid/simple"]},
        {"requires": ["x @ git+https://hunter22@host.invalid/x"]},
    ],
)
def test_a_credential_in_the_config_is_refused_unprinted(project, locked, keys):
    project.configure(**keys)
    called = locked.harness("lock")
    assert (called.code, "credential" in called.output) == (2, True)
    assert "hunter22" not in called.output


def test_requirements_files_are_followed_and_watched(project, locked):
    project.write("requirements/test.txt", "-r base.txt\n-e .[test]\n# a comment\n")
    project.write("requirements/base.txt", "beta  # why\n")
    project.configure(**{"requires-files": ["requirements/test.txt"]})
    locked.lock()
    assert "beta" in locked.pins()
    project.write("requirements/base.txt", "alpha\n")
    assert locked.harness("lock", "--check").code == 2
    project.write("requirements/base.txt", "-r test.txt\n")
    assert "includes itself" in locked.harness("lock").output
