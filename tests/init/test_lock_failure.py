import re

import pytest

from tests.init.adopting import UNBUILT, init
from tests.support.project import PYTHON

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bare")]


def blamed(locked, code=2):
    """Call an `init` that must fail, and return its output and the line that it names."""
    called = locked.harness("init")
    assert called.code == code, called.output
    number = int(re.search(r"error: harness\.yaml:(\d+): ", called.output)[1])
    return called.output, locked.sandbox.read("harness.yaml").splitlines()[number - 1].strip()


@pytest.mark.parametrize(
    ("more", "files", "key", "place"),
    [
        ("dependencies = ['absent']", {}, "project", "absent is asked for at pyproject.toml:5"),
        ("", {"requirements-test.txt": "alpha\nabsent"}, "requires-files", "-test.txt:2"),
        ("", {"requirements-test.txt": "alpha\n=?"}, "requires-files", "-test.txt:2"),
        (
            "dependencies = ['alpha>1']\n[tool.uv]\nconstraint-dependencies = ['alpha<2']",
            {},
            "constraints",
            "alpha<2",
        ),
    ],
    ids=["project", "file", "not a requirement", "constraint"],
)
def test_a_failed_lock_leaves_the_config_and_names_its_line(
    project, locked, more, files, key, place
):
    for name, text in {"pyproject.toml": UNBUILT + more, **files}.items():
        project.write(name, text)
    output, line = blamed(locked)
    assert line.startswith(f"{key}:")
    assert place in output
    assert not (project.root / "lockfiles").exists()


def test_init_goes_on_once_the_line_is_changed(project, locked):
    envs = "[tool.hatch.envs.test]\ndependencies = ['absent']\nenv-vars.UV_PRERELEASE = 'allow'"
    project.write("pyproject.toml", f"{UNBUILT}dependencies = ['alpha']\n{envs}")
    output, line = blamed(locked)
    assert (line, blamed(locked)[1]) == ("requires: [absent]", line)
    assert "UV_PRERELEASE was left out" in output
    project.write("harness.yaml", project.read("harness.yaml").replace("absent", ""))
    assert "wrote .gitlab/harness.yml" in init(locked)[0]
    assert locked.pins()["alpha"] == "2.0"


def test_a_python_of_an_existing_config_is_blamed_if_another_resolves(project, index, locked):
    index.publish("recent", "1.0", python=f">={PYTHON}")
    project.configure(pythons=["3.10", PYTHON], requires=["recent"])
    assert "take 3.10 out of 'pythons'" in blamed(locked)[0]


def test_an_index_of_the_project_that_is_down_is_blamed_with_exit_3(project, make_index, locked):
    own = make_index()
    own.status = 503
    project.write("pyproject.toml", f"{UNBUILT}[[tool.uv.index]]\nurl = '{own.url}'")
    assert blamed(locked, code=3)[1].startswith("indexes:")


def test_both_suites_lines_are_named_and_the_cuda_major_is_checked_later(project, index, locked):
    index.publish("nvidia-nccl-cu13", "1.0")
    index.publish("torch", "2.0", requires=["nvidia-nccl-cu13"])
    project.write("tox.ini", "[testenv]\ndeps =\n  torch\n  absent")
    fix = "fix: correct or remove absent in 'requires' on that line, and likewise on line 8;"
    assert fix in blamed(locked)[0]
    project.write("harness.yaml", project.read("harness.yaml").replace(", absent", ""))
    assert "keep only 13 under 'cuda'" in init(locked)[0]
