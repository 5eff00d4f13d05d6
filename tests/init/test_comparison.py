import re
import sys

import pytest

from harness.init import cost
from tests.init.adopting import PYPROJECT, UNBUILT, init
from tests.support.index import File
from tests.support.project import PYTHON

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bare")]

PASSES = "def test_a(): pass"
DOCTEST = '"""\n>>> 1 + 1\n3\n"""\n'
SAME = "the suite 'cpu' collects what pytest alone collects: "
UNDONE = "note: the suite 'cpu' was not compared with pytest alone, since "


def write(project, files):
    for name, text in files.items():
        project.write(name, text)


def test_doctests_of_a_module_in_testpaths_run_as_under_pytest(project, index, locked):
    index.mirror("setuptools")
    settings = "addopts = '--doctest-modules --pyargs'\ntestpaths = ['mine', './tests']"
    project.write("pyproject.toml", f"{PYPROJECT}[tool.pytest.ini_options]\n{settings}")
    write(project, {"src/mine/__init__.py": DOCTEST, "tests/test_a.py": PASSES})
    assert f"{SAME}2 tests\n" in init(locked, compare=None)[0]
    assert project.run(locked=True).verdicts == {"mine": "regression", "test_a": "pass"}


def test_without_testpaths_all_is_collected_but_our_noxfile(project, locked):
    varying = "import os, pytest\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test_n(n): pass"
    write(project, {"pytest.ini": "[pytest]\naddopts = --doctest-modules", "lib.py": DOCTEST})
    write(project, {"tests/test_a.py": varying, "scripts/test_b.py": "import absent"})
    output, _ = init(locked, compare=None)
    assert f"{SAME}2 tests\n" in output
    assert "note: scripts/test_b.py can't be collected" in output
    assert "ModuleNotFoundError: No module named 'absent'" in output
    assert "add --ignore=noxfile.py to 'addopts'" in output


def test_settings_beside_the_tests_do_not_replace_those_of_the_root(project, locked):
    write(project, {"pytest.ini": "[pytest]\ntestpaths = tests\npython_files = check_*.py"})
    write(project, {"tests/pytest.ini": "", "tests/check_a.py": PASSES})
    assert f"{SAME}1 test\n" in init(locked, compare=None)[0]


def test_a_difference_is_named_on_both_sides(project, locked):
    project.configure(paths=["tests", "extra"])
    write(project, {"pytest.ini": "[pytest]\ntestpaths = tests more"})
    write(project, {f"{name}/test_{name}.py": PASSES for name in ("tests", "more", "extra")})
    assert (
        "note: the suite 'cpu' collects 2 tests and pytest alone 2, and they differ\n"
        "  only pytest alone: more/test_more.py::test_a\n"
        "  only the suite: extra/test_extra.py::test_a\n"
    ) in init(locked, compare=None)[0]


@pytest.mark.parametrize("is_listed", [True, False], ids=["size listed", "size announced"])
def test_large_packages_are_not_installed_unasked(project, index, locked, monkeypatch, is_listed):
    index.publish("large", "1.0", files={"large.py": "#" * 3 * cost.MEGABYTE})
    monkeypatch.setattr(cost, "MAX_DOWNLOAD", 4 * cost.MEGABYTE)
    if not is_listed:
        describe = File.describe

        def without_size(file):
            return {key: value for key, value in describe(file).items() if key != "size"}

        monkeypatch.setattr(File, "describe", without_size)
    write(project, {"pyproject.toml": UNBUILT + "dependencies = ['large']"})
    output, _ = init(locked, compare=None)
    assert re.search(rf"{UNDONE}its packages are \d+ MB to download", output)
    assert not (project.root / ".harness/envs").exists()
    if is_listed:
        assert not [path for path in index.requests if path.endswith(".whl")]
        assert f"{SAME}1 test\n" in init(locked, compare=True)[0]


@pytest.mark.parametrize(("ahead", "told"), [(0, SAME), (1, "or newer, and this machine has")])
def test_a_pin_may_exclude_the_first_patch_releases(project, index, locked, ahead, told):
    index.publish("picky", "1.0", python=f">={PYTHON}.{sys.version_info.micro + ahead}")
    write(project, {"pyproject.toml": UNBUILT + "dependencies = ['picky']"})
    assert told in init(locked, compare=None)[0]


def test_a_project_is_not_compiled_unasked(project, locked):
    write(project, {"pyproject.toml": PYPROJECT, "src/mine/fast.c": ""})
    assert f"{UNDONE}the project would have to be compiled" in init(locked, compare=None)[0]


def test_a_pytest_that_cannot_start_is_told_and_the_files_stay(project, locked):
    write(project, {"tests/conftest.py": "import absent", "tests/test_a.py": PASSES})
    output, _ = init(locked, compare=None)
    assert f"{UNDONE}pytest alone stopped with exit code 4" in output
    assert "No module named 'absent'" in output
    assert locked.path().exists()
