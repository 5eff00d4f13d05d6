import json
import re
import subprocess
import sys
import zipfile

import pytest

from harness.config.suite import DEFAULT_PLATFORM
from harness.init import draft, install_source
from tests.init.adopting import PYPROJECT, UNBUILT, init
from tests.support.project import PYTHON

pytestmark = pytest.mark.usefixtures("bare")


def snapshot(root):
    files = [path for path in root.rglob("*") if path.is_file() and ".harness" not in path.parts]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def nox(project, *args):
    command = [sys.executable, "-m", "nox", *args]
    return subprocess.run(
        command, cwd=project.root, env=project.environ(), capture_output=True, text=True
    )


@pytest.mark.slow
def test_an_empty_folder_is_green_after_init_and_nox(project, locked):
    output, config = init(locked, compare=None)
    assert config["suites"] == {"cpu": {"paths": ["tests"]}}
    assert "the suite 'cpu' collects what pytest alone collects: 1 test\n" in output
    before = snapshot(project.root)
    again = "everything is in place; nothing was changed\nnext: nox -s cpu\n"
    assert init(locked, compare=None)[0] == again
    assert snapshot(project.root) == before
    assert not any(str(project.root.parent).encode() in data for data, _ in before.values())
    done = nox(project, "-s", "cpu")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_a_grown_project_keeps_its_files_and_its_versions(project, index, locked):
    for name in ("beta", "pytest-cov", "docs-only"):
        index.publish(name, "1.0")
    more = """dependencies = ["alpha"]
        optional-dependencies = {tests = ["beta"], docs = ["docs-only"]}
        [dependency-groups]
        test = ["pytest"]
        dev = ["docs-only"]
        [tool.pytest.ini_options]
        testpaths = ["checks", "gone"]
        addopts = "--cov=mine"
    """
    project.write("pyproject.toml", PYPROJECT + more)
    project.write("src/mine/__init__.py", "")
    project.write("checks/test_it.py", "")
    project.write("noxfile.py", "import nox\n@nox.session\ndef docs(session): pass\n")
    project.write(".gitlab-ci.yml", "docs: {script: [make]}\n")
    project.write(
        "uv.lock",
        """
        package = [
          {name = "mine", source = {editable = "."}},
          {name = "alpha", version = "1.0", resolution-markers = ["sys_platform == 'linux'"]},
          {name = "alpha", version = "2.0", resolution-markers = ["sys_platform == 'win32'"]},
          {name = "beta", version = "0.9", source = {registry = "https://index.invalid"}},
        ]
        """,
    )
    before = snapshot(project.root)
    output, config = init(locked)
    assert config["suites"] == {
        "cpu": {
            "paths": ["checks"],
            "project": {"extras": ["tests"], "groups": ["test"]},
            "requires": ["pytest-cov"],
        }
    }
    assert locked.pins()["alpha"] == "1.0"
    assert "could not keep beta 0.9" in output
    assert before.items() <= snapshot(project.root).items()
    assert "- local: .gitlab/harness.yml" in output
    assert locked.harness("lock", "--check").code == 0

    lines = output.split("add these lines to noxfile.py:\n\n")[1].split("\n\n")[0]
    project.write("noxfile.py", f"{project.read('noxfile.py')}{lines}\n")
    listed = nox(project, "--list", "--json")
    assert {"docs", "cpu"} <= {session["name"] for session in json.loads(listed.stdout)}
    assert "noxfile.py" not in init(locked)[0]


@pytest.mark.slow
def test_requirements_files_serve_where_there_is_no_package(project, locked):
    project.write("requirements.txt", "alpha==1.0\n")
    project.write("requirements-dev.txt", "-r requirements.txt\npytest\n")
    project.write("app/tests/test_it.py", "")
    files = ["requirements.txt", "requirements-dev.txt"]
    assert init(locked)[1]["suites"] == {"cpu": {"paths": ["app"], "requires-files": files}}
    assert not (project.root / "tests").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "test", "cuda"),
    [
        ("", "import cupy", {12: ["cupy-cuda12x[ctk]"], 13: ["cupy-cuda13x[ctk]"]}),
        (
            "optional-dependencies.cu = ['cupy-cuda13x']",
            "",
            {13: ["cupy-cuda13x[ctk]", "mine[cu]"]},
        ),
        ("dependencies = ['cupy-cuda12x']", "", {12: ["cupy-cuda12x[ctk]"]}),
        ("dependencies = ['jax']", "", {12: ["jax[cuda12]"], 13: ["jax[cuda13]"]}),
        ("dependencies = ['torch']", "", {13: ["torch"]}),
        ("dependencies = ['torch', 'jax']", "", {13: ["jax[cuda13]"]}),
        (
            "dependencies = ['torch']\noptional-dependencies.x = ['cupy']",
            "",
            {13: ["cupy-cuda13x"]},
        ),
        ("dependencies = ['alpha']", "# no cupy here", None),
    ],
)
def test_a_gpu_library_brings_a_gpu_suite(project, index, locked, more, test, cuda):
    for name in ("cupy-cuda12x", "cupy-cuda13x", "jax", "nvidia-nccl-cu13"):
        index.publish(name, "1.0")
    index.publish("torch", "2.0", requires=["nvidia-nccl-cu13"])
    project.write("pyproject.toml", PYPROJECT + more)
    project.write("tests/test_it.py", test)
    output, config = init(locked)
    assert config["suites"].get("gpu", {}).get("cuda") == cuda
    needs_gpu = test == "import cupy" or more == "dependencies = ['cupy-cuda12x']"
    assert f"next: nox -s {'gpu' if needs_gpu else 'cpu'}" in output
    assert locked.harness("lock", "--check").code == 0


@pytest.mark.slow
def test_a_python_that_cannot_be_resolved_is_left_out_with_its_cause(project, index, locked):
    index.publish("recent", "1.0", python=f">={PYTHON}")
    text = PYPROJECT.replace(f"=={PYTHON}.*", f">=3.10,<={PYTHON}")
    project.write("pyproject.toml", f"{text}dependencies = ['recent']")
    output, config = init(locked)
    assert config["pythons"] == [PYTHON]
    assert "Python 3.10 was left out" in output


@pytest.mark.parametrize(
    ("pyproject", "status", "code"),
    [
        ("[project", None, 2),
        (PYPROJECT, 503, 3),
    ],
    ids=["not TOML", "index down"],
)
def test_a_failure_that_no_line_of_the_config_causes_writes_nothing(
    project, index, locked, pyproject, status, code
):
    project.write("pyproject.toml", pyproject)
    index.status = status
    assert locked.harness("init").code == code
    assert [path.name for path in project.root.iterdir()] == ["pyproject.toml"]


@pytest.mark.slow
def test_what_would_break_elsewhere_is_told(project, locked):
    project.write("pyproject.toml", PYPROJECT)
    project.write("mine/__init__.py", "")
    project.write(".gitignore", "*.whl\n")
    project.commit()
    output, _ = init(locked)
    assert f"git add -f {install_source.WHEEL_PATH}" in output
    assert 'include = ["mine*"]' in output


@pytest.mark.slow
def test_the_copy_of_the_harness_is_a_whole_wheel(project, locked):
    wheel = zipfile.ZipFile(project.root / init(locked)[1]["gitlab"]["install"])
    (record,) = [name for name in wheel.namelist() if name.endswith("/RECORD")]
    listed = [line.split(",")[0] for line in wheel.read(record).decode().splitlines()]
    assert listed == wheel.namelist()
    assert {"harness/sessions.py", "harness/plugin/__init__.py"} <= set(listed)


@pytest.mark.slow
def test_another_kind_of_machine_gets_locks_of_its_own_where_they_can_be_made(
    project, index, locked, monkeypatch
):
    arm = "aarch64-manylinux_2_28"
    monkeypatch.setattr(draft, "this_platform", lambda: arm)
    index.publish("cupy-cuda12x", "1.0", tag="py3-none-manylinux_2_28_x86_64")
    project.write("pyproject.toml", PYPROJECT + "optional-dependencies.cu = ['cupy-cuda12x']")
    output, config = init(locked)
    assert config["suites"]["cpu"]["platform"] == [DEFAULT_PLATFORM, arm]
    assert "platform" not in config["suites"]["gpu"]
    assert f"{arm} was left out of the suite 'gpu'" in output
    assert f"set 'gitlab.jobs.cpu.platforms' to [{DEFAULT_PLATFORM}]" in output
    assert locked.harness("lock", "--check").code == 0


@pytest.mark.slow
def test_each_option_of_a_requirements_file_is_taken_or_told_once(project, make_index, locked):
    own = make_index()
    own.publish("private", "1.0")
    project.write("pyproject.toml", UNBUILT + "optional-dependencies.io = ['private']")
    lines = ["-e .[io]", f"--extra-index-url {own.url}", "--pre", "alpha --config-settings a=b"]
    project.write("requirements-test.txt", "\n".join(lines))
    output, _ = init(locked)
    assert {"private", "alpha"} <= locked.pins().keys()
    assert re.findall(r"note: requirements-test\.txt:(\d)", output) == ["2", "3", "4"]


@pytest.mark.slow
def test_a_lock_that_is_out_of_date_is_named_and_kept(project, locked):
    project.write("pyproject.toml", UNBUILT)
    init(locked)
    before = locked.path().read_text()
    project.write("pyproject.toml", UNBUILT + "dependencies = ['alpha']")
    output, _ = init(locked)
    assert "cpu.txt is out of date" in output
    assert "run `harness lock`" in output
    assert "everything is in place" not in output
    assert locked.path().read_text() == before
