"""`harness run --project-wheel`."""

import pytest

from tests.support.index import wheel_contents, zipped

pytestmark = pytest.mark.slow


@pytest.fixture
def make_wheel(project, locked):
    # A build of these sources would fail, as it would on a runner with no compiler.
    project.write(
        "pyproject.toml",
        "[build-system]\nrequires = ['no-such']\n[project]\nname = 'mine'\nversion = '1'",
    )
    project.write("mine/__init__.py", "origin = 'sources'")
    project.add_test("import mine\ndef test_origin(): assert mine.origin == 'wheel'")
    project.configure(project=".")
    locked.lock()

    def make(origin="wheel", name="mine", tag="py3-none-any", more=(), **keys):
        path = project.root / f"dist/{name}-1-{tag}.whl"
        path.parent.mkdir(exist_ok=True)
        files = {"mine/__init__.py": f"origin = {origin!r}", **dict(more)}
        path.write_bytes(zipped(wheel_contents(name, "1", files, tag=tag, **keys)))
        return path

    return make


@pytest.mark.parametrize("is_locked", [True, False])
def test_the_wheel_is_tested_and_not_the_sources_beside_it(project, make_wheel, is_locked):
    wheel = make_wheel()
    called = project.run("cpu", "--project-wheel", "dist/*.whl", locked=is_locked)
    assert called.verdicts == {"test_origin": "pass"}
    assert list(called.report["environment"]["project_wheels"]) == [f"dist/{wheel.name}"]
    make_wheel("built again")
    called = project.run("cpu", "--project-wheel", wheel, locked=is_locked)
    assert called.verdicts == {"test_origin": "regression"}
    assert f"--project-wheel dist/{wheel.name}" in called.output


def test_tests_inside_the_package_run_against_the_wheel(project, make_wheel):
    project.write("mine/tests/__init__.py", "")
    project.write("mine/tests/test_in.py", project.read("tests/test_it.py"))
    project.configure(project=".", paths=["mine/tests"])
    called = project.run("cpu", "--project-wheel", make_wheel(), locked=True)
    assert (called.code, called.verdicts) == (0, {"test_origin": "pass"})


def test_a_run_in_which_pytest_imports_the_sources_is_never_green(project, make_wheel):
    project.write("mine/sub/__init__.py", "")
    project.write("mine/sub/test_in.py", "def test_it(): pass")
    project.configure(project=".", paths=["mine/sub"])
    wheel = make_wheel(more={"mine/sub/__init__.py": ""})
    called = project.run("cpu", "--project-wheel", wheel, locked=True)
    assert (called.code, "and not from the wheel under test" in called.output) == (1, True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"name": "other"}, "a wheel of no project of suite 'cpu'"),
        ({"tag": "cp36-cp36m-win32"}, "can't be installed"),
        ({"requires": ["absent"]}, "needs absent, which the lock lacks"),
    ],
)
def test_a_wheel_that_does_not_fit_is_refused(locked, make_wheel, keys, cause):
    called = locked.harness("run", "cpu", "--project-wheel", make_wheel(**keys))
    assert (called.code, cause in called.output) == (2, True), called.output


def test_a_file_that_is_no_wheel_is_refused(project, locked, make_wheel):
    project.write("mine-1-py3-none-any.whl", "cut off")
    for name, cause in [
        ("absent.whl", "there is no wheel"),
        ("pyproject.toml", "is not named like a wheel"),
        ("mine-1-py3-none-any.whl", "is damaged"),
    ]:
        called = locked.harness("run", "cpu", "--project-wheel", name)
        assert (called.code, cause in called.output) == (2, True), called.output


def test_a_package_that_the_wheel_lacks_is_not_taken_from_the_sources_unsaid(
    project, locked, make_wheel
):
    project.write("second/__init__.py", "")
    wheel = make_wheel()
    [warning] = project.run("cpu", "--project-wheel", wheel, locked=True).report["warnings"]
    assert "lacks the package second" in warning
    wheel.write_bytes(zipped(wheel_contents("mine", "1", {"second/__init__.py": ""})))
    called = locked.harness("run", "cpu", "--project-wheel", wheel)
    assert (called.code, "lacks the package mine" in called.output) == (2, True)


def test_what_was_red_on_a_wheel_is_not_rerun_on_the_sources(project, make_wheel):
    assert project.run("cpu", "--project-wheel", make_wheel("wrong")).code == 1
    called = project.run("cpu", "--failed")
    assert (called.code, "add --project-wheel dist/" in called.output) == (2, True)
