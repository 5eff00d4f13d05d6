import pytest

from tests.support.gitlab.scene import project_files


@pytest.fixture
def here(project, monkeypatch):
    project.write("harness.yaml", project_files(pythons=["3.12"])["harness.yaml"])
    monkeypatch.chdir(project.root)
    return project
