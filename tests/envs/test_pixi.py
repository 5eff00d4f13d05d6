"""Runs of a pixi suite, with the real pixi."""

import json
import shutil

import pytest

from harness.base.errors import HarnessError
from harness.config import load_project
from harness.envs.pixi import PixiEnv
from tests.support.pixi import SITE, VERSION, write_lock

pytestmark = pytest.mark.slow


@pytest.fixture
def open_env(workspace, monkeypatch):
    """Give a function that opens the suite's environment in this process."""
    for name, value in workspace.env.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, str(value))

    def opened(say=lambda text: None):
        with PixiEnv.of(load_project(workspace.root), "conda").open(say) as ready:
            return ready

    return opened


def failure(call):
    with pytest.raises(HarnessError) as raised:
        call()
    return raised.value.exit_code, raised.value.message


def test_a_run_has_the_environments_variables_and_records_its_packages(workspace, index):
    workspace.channel.url += "/t/FAKETOKEN/private"
    workspace.channel.publish("libblas", "3.9", {"etc/conda/activate.d/a.sh": "export BLAS=open"})
    workspace.channel.publish("cuda-version", "12.4")
    torch = {"site-packages/torch-2.1.dist-info/METADATA": "Name: torch\nVersion: 2.1\n"}
    workspace.channel.publish("pytorch", "2.1", torch)
    index.publish("beta", "2.0")
    activation = """
        beta = "*"
        [activation]
        scripts = ["activate.sh"]
        env = {PYTHONPATH = "$PIXI_PROJECT_ROOT/extra:$PYTHONPATH", HIDDEN_GPUS = ""}
    """
    more = workspace.as_package(index, editable=True) + activation
    workspace.write("activate.sh", "export DATA=$PIXI_PROJECT_ROOT/data")
    workspace.declare(more, libblas="*", cuda_version="*", pytorch="*")
    workspace.write("extra/of_the_manifest.py", "")
    workspace.write("mine/of_the_user.py", "")
    workspace.add_test("""
        def test_variables():
            assert (os.environ["BLAS"], os.environ["HIDDEN_GPUS"]) == ("open", "")
            assert os.environ["DATA"] == os.path.abspath("data")
        def test_imports():
            import beta, of_the_manifest, sample
            with pytest.raises(ImportError):
                import of_the_user
        def test_listed(): assert False
        def test_listed_elsewhere(): pass
    """)
    workspace.add_broken(test="*::test_listed", when={"packages": {"libblas": "3", "torch": "2"}})
    workspace.add_broken(test="*::test_listed_elsewhere", when={"packages": {"libblas": ">=4"}})
    workspace.commit()

    run = workspace.run("conda", "-n", "2", env={"PYTHONPATH": workspace.root / "mine"})

    assert (run.code, run.verdicts["test_listed"]) == (0, "broken"), run.output
    environment = run.report["environment"]
    assert (environment["python"], environment["lock"]) == (VERSION, "pixi.lock")
    wanted = {
        "libblas": "3.9",
        "cuda-version": "12.4",
        "torch": "2.1",
        "beta": "2.0",
        "sample": "1",
    }
    assert wanted.items() <= environment["packages"].items()
    assert run.report["workers"] == 0
    assert not any("did not install" in warning for warning in run.report["warnings"])
    assert not environment["dirty"]
    assert workspace.git("status", "--porcelain") == ""
    assert not list((workspace.root / ".pixi/envs").rglob("*harness*"))
    assert "FAKETOKEN" in workspace.read("pixi.lock")
    assert "FAKETOKEN" not in run.output + "".join(f.read_text() for f in run.folder.iterdir())


def test_another_build_shows_in_a_diff_and_parts_shards_and_reproductions(workspace):
    for build in ("mkl", "openblas"):
        workspace.channel.publish("libblas", "3.9", build=build)
    workspace.add_test("def test_a(): pass\ndef test_b(): pass")
    runs, commits = [], []
    for shard, build in enumerate(("mkl", "openblas"), 1):
        workspace.declare(f'libblas = {{version = "*", build = "{build}"}}', pytest_xdist="*")
        commits.append(workspace.commit()[:12])
        runs.append(workspace.run("conda", "--shard", f"{shard}/2", "-n", str(shard - 1)))
    assert [(run.code, run.report["workers"]) for run in runs] == [(0, 0), (0, 1)]
    folders = [run.folder for run in runs]

    diff = " ".join(workspace.harness("diff", *folders).output.split())
    assert "libblas 3.9 (mkl) 3.9 (openblas)" in diff
    assert "bisection does not cover those of pixi.lock" in diff
    assert f"harness bisect --good {commits[0]} --bad {commits[1]} --suite conda" in diff
    assert "--python" not in diff
    merged = workspace.harness("report", *folders)
    assert merged.code == 2 and "disagree on the lock" in merged.output
    refused = workspace.harness("reproduce", folders[0])
    assert refused.code == 2
    assert "libblas 3.9 (mkl) -> 3.9 (openblas)" in refused.output
    assert f"check out commit {commits[0]}" in refused.output
    assert workspace.harness("reproduce", folders[1], "-n", "0").code == 0


def test_a_stale_lock_is_refused_and_never_written(workspace, open_env, monkeypatch):
    workspace.declare()
    open_env()
    before = workspace.read("pixi.lock")
    workspace.declare(lock=False, pytest_xdist="*")
    monkeypatch.setenv("PIXI_FROZEN", "true")
    code, message = failure(open_env)
    assert code == 2
    assert "pixi.lock does not fit its manifest" in message and "pytest-xdist" in message
    doctor = workspace.harness("doctor", "--json")
    assert doctor.code == 2
    assert json.loads(doctor.stdout)["suites"]["conda"]["problems"][0]["cause"] == message
    assert workspace.read("pixi.lock") == before


def test_mistakes_in_the_workspace_are_the_inputs(workspace, open_env, monkeypatch):
    workspace.declare(pytest=None)
    code, message = failure(open_env)
    assert code == 2
    assert message.endswith("harness.yaml:7: the pixi environment 'tests' has no pytest")

    workspace.declare("[activation]\nscripts = ['activate.sh']", pytest=None)
    workspace.write("activate.sh", "exit 5")
    monkeypatch.setenv("UNMARKED_LOGIN", "FAKELOGIN")
    wanted = "an activation script of the pixi environment failed, with exit status: 5"
    assert failure(open_env) == (2, wanted)

    workspace.declare("[no-such-table]\n\n", lock=False)
    code, message = failure(open_env)
    assert code == 2
    assert message.startswith("pixi.toml:11: ")


def test_what_the_machine_lacks_is_its_fault(workspace, open_env, monkeypatch):
    workspace.channel.url += "/t/FAKETOKEN/private"
    workspace.declare()
    workspace.channel.server.status = 401
    code, message = failure(open_env)
    assert code == 3 and "401" in message and "FAKETOKEN" not in message

    workspace.channel.stop()
    code, message = failure(open_env)
    assert code == 3 and "Connection refused" in message and "FAKETOKEN" not in message

    monkeypatch.setenv("PATH", str(workspace.root))
    assert failure(open_env) == (
        3,
        "this suite runs in a pixi environment, and pixi is not on PATH",
    )

    write_lock(workspace, tests={"win-64": ["python-3.12.1-0"]})
    code, message = failure(open_env)
    assert code == 3 and "is locked for win-64, and this machine is" in message


def test_a_warm_environment_needs_no_network_and_names_what_pixi_did_not_install(
    workspace, open_env
):
    workspace.declare()
    assert open_env().warnings == ()
    workspace.channel.stop()
    shutil.rmtree(workspace.cache)
    workspace.write(
        f".pixi/envs/tests/{SITE}/rogue-1.dist-info/METADATA", "Name: rogue\nVersion: 1"
    )
    said = []
    ready = open_env(said.append)
    assert (said, ready.packages["rogue"]) == ([], "1")
    assert "holds rogue 1, which pixi did not install" in ready.warnings[0]
    assert workspace.harness("env", "conda").stdout == f"{ready.python}\n"
    assert "conda: can run here" in workspace.harness("doctor").output


def test_a_package_from_a_folder_is_built_again_after_an_edit_alone(workspace, open_env, index):
    workspace.declare(workspace.as_package(index, editable=False))
    workspace.commit()
    installed = open_env().sites[0] / "sample.py"
    said = []
    open_env(said.append)
    workspace.write("src/sample.py", "VALUE = 2\n")
    open_env(said.append)
    assert (said, installed.read_text()) == (["Building sample"], "VALUE = 2\n")
