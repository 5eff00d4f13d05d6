"""A suite with several local packages."""

import pytest

pytestmark = pytest.mark.slow

BUILD = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'


@pytest.fixture(autouse=True)
def packages(project, index):
    index.mirror("setuptools")
    for name in ("member", "alpha", "beta"):
        index.publish(name, "1.0")
    index.publish("plugin", "1.0", requires=["member"])
    project.write("src/mine/__init__.py", "")
    project.write("libs/member/src/member/__init__.py", "__version__ = 'ours'")
    project.write(
        "pyproject.toml",
        f"{BUILD}[project]\nname = 'mine'\nversion = '1'\ndependencies = ['member[x]', 'plugin']",
    )


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_listed_package_replaces_the_release_of_its_name(project, locked, is_dynamic):
    if is_dynamic:
        keys = "name='member', install_requires=['alpha'], extras_require={'x': ['beta']}"
        project.write("libs/member/setup.py", f"import setuptools\nsetuptools.setup({keys})")
        project.write("dev.txt", "-e libs/member")
        project.configure(project=".", **{"requires-files": ["dev.txt"]})
    else:
        keys = "dependencies = ['alpha']\noptional-dependencies.x = ['beta']"
        project.write(
            "libs/member/pyproject.toml",
            f"{BUILD}[project]\nname = 'member'\nversion = '9'\n{keys}",
        )
        project.configure(project=[".", "libs/member"])
    locked.lock()
    assert {"alpha", "beta", "member", "mine"} & locked.pins().keys() == {"alpha", "beta"}
    assert locked.show("member.__version__") == "ours"
    locked.said.clear()
    project.write("libs/member/src/member/__init__.py", "__version__ = 'edited'")
    assert (locked.show("member.__version__"), locked.said) == ("edited", [])


def test_a_member_that_the_suite_does_not_list_is_named(project, locked):
    sources = "\n[tool.uv.sources]\nmember = {workspace = true}"
    project.write("pyproject.toml", project.read("pyproject.toml") + sources)
    project.configure(project=".")
    assert "note: member 1.0 comes from an index, and not from its source" in locked.lock()


def test_an_extra_that_a_pin_asks_of_the_project_must_be_locked(project, index, locked):
    index.publish("plugin", "2.0", requires=["mine[fast]"])
    extras = "\noptional-dependencies.fast = ['alpha']"
    project.write("pyproject.toml", project.read("pyproject.toml") + extras)
    project.configure(project=".")
    locked.lock()
    called = locked.harness("env", "cpu")
    assert (called.code, "plugin needs mine[fast], and then" in called.output) == (2, True)
