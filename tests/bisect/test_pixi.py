"""Tries and bisections of a pixi suite, which run each commit on its own `pixi.lock`."""

import json

import pytest

pytestmark = pytest.mark.slow


def test_commits_are_bisected_on_their_own_code_and_lock(workspace, index):
    for version in (1, 2):
        files = {"site-packages/alpha.py": f"VALUE = {version}"}
        workspace.channel.publish("alpha", str(version), files)
    package = workspace.as_package(index, editable=False)
    workspace.declare(package, alpha="==1")
    workspace.add_test("""
        import alpha, sample
        def test_code(): assert sample.VALUE == 1
        def test_pin(): assert alpha.VALUE == 1
    """)
    good = workspace.commit()
    workspace.write("src/sample.py", "VALUE = 2\n")
    by_code = workspace.commit()
    workspace.declare(package, alpha="==2")
    by_pin = workspace.commit()

    called = workspace.harness("bisect", "--good", good, "--out", ".harness/found")

    assert called.code == 0, called.output
    found = json.loads(workspace.read(".harness/found/bisect.json"))
    culprits = {one["tests"][0]: (one["commit"], one["moved_with"]) for one in found["culprits"]}
    assert culprits == {
        "tests/test_it.py::test_code": (by_code, []),
        "tests/test_it.py::test_pin": (by_pin, ["alpha 1 (0) -> 2 (0)"]),
    }
    assert "Bisection does not cover the pins of pixi.lock" in found["summary"]
    assert "not the cause" not in called.output
    assert workspace.git("status", "--porcelain") == ""
    assert not (workspace.root / ".pixi/envs/tests/conda-meta/alpha-2-0.json").exists()


def test_a_try_imports_the_merge_and_never_the_working_tree(workspace, index):
    workspace.declare(workspace.as_package(index, editable=True))
    workspace.add_test("import sample\ndef test_code(): assert sample.VALUE == 1")
    workspace.commit()
    workspace.git("switch", "-qc", "topic")
    workspace.write("src/sample.py", "VALUE = 2\n")
    workspace.commit()
    workspace.git("switch", "-q", "main")
    # The user is inside `pixi shell`, in a working tree whose code passes.
    hook = workspace.pixi("shell-hook", "--json", "-e", "tests")
    shell = json.loads(hook)["environment_variables"] | {"PYTHONPATH": workspace.root / "src"}

    called = workspace.harness("try", "topic", env=shell)

    assert called.code == 1, called.output
    assert "1 test broken by the branch, 0 already red" in called.output


def test_a_commit_that_builds_from_a_folder_outside_it_is_refused(workspace, index):
    workspace.declare(workspace.as_package(index, editable=True, path=workspace.root))
    workspace.add_test("def test_a(): pass")
    workspace.commit()
    called = workspace.harness("try")
    assert called.code == 2
    assert f"pixi.lock takes sample from {workspace.root}" in called.output
