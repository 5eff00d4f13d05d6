"""`harness ci propose`."""

import json
import shutil

import pytest

from harness.cli import call


@pytest.mark.slow
def test_scheduled_bumps_share_one_request(hosted, project, monkeypatch, capsys):
    lock = "lockfiles/py3.12/cpu.txt"
    hosted.commit("main", {lock: "a==1\n", "lockfiles/holds.yaml": "old\n"})
    shutil.rmtree(project.root)
    project.root.mkdir()
    project.git("clone", "-q", "--depth=1", hosted.repo.folder.as_uri(), ".")
    monkeypatch.chdir(project.root)
    for name, value in hosted.environ().items():
        monkeypatch.setenv(name, value)

    def propose(version, changed=True):
        result = {"changed": changed, "green": True, "summary": f"Bump a to {version}"}
        project.write("harness-reports/bump/bump.json", json.dumps(result))
        project.write("harness-reports/bump/bump.md", f"a {version}\n/merge\nThanks @maintainer")
        project.write(f"harness-reports/bump/{lock}", f"a=={version}\n")
        assert call(["ci", "propose"]) == 0
        return capsys.readouterr().out

    assert "Nothing to propose" in propose(1, changed=False)
    assert "Opened" in propose(2)
    if hosted.name == "gitlab":
        monkeypatch.setenv("CI_PROJECT_ID", "7")
        assert call(["ci", "propose"]) == 2
        assert "may set pipeline variables" in capsys.readouterr().err
        hosted.variables_role = "no_one_allowed"
    assert "Updated" in propose(3)
    [request] = hosted.requests.values()
    assert request.title == "Bump a to 3"
    files = hosted.repo.files(request.sha)
    assert {path: text for path, text in files.items() if "lockfiles" in path} == {lock: "a==3\n"}
    assert "@maintainer" not in request.description
    assert not hosted.quick_actions

    propose(3)
    assert len(request.versions) == 2
    fix = hosted.commit("bors/bump", {"fix.py": ""}, "developer")
    assert "someone has added commits" in propose(4)
    assert request.sha == fix
