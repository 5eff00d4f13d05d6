import pytest

pytestmark = pytest.mark.usefixtures("alpha_and_beta")


def test_the_projects_own_uv_settings_have_no_say(project, index, locked, monkeypatch):
    index.publish("beta", "2.0")
    project.configure(requires=["beta"])
    project.write("pyproject.toml", "[tool.uv]\nconstraint-dependencies = ['beta<2']")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("UV_RESOLUTION", "lowest")
    locked.lock()
    assert locked.pins()["beta"] == "2.0"
