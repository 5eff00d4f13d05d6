import pytest

from harness.envs.project.sources import Sources
from harness.init.draft import draft_config
from harness.locks.pyproject import read_metadata
from tests.init.adopting import UNBUILT, init
from tests.init.drafts import package, unnamed

WORKSPACE = "[tool.uv.workspace]\nmembers = ['libs/*']\nexclude = ['libs/old']\n"
MEMBERS = {f"libs/{name}/pyproject.toml": package(name) for name in ("a", "b", "old")}


def folders(draft):
    return [one.path for one in draft.project.suite("cpu").projects]


def test_members_are_taken_if_they_are_required_or_tested_and_else_named(drafted):
    sources = "[tool.uv.sources]\na.workspace = true\nb.workspace = true\n"
    a = package(
        "a", "optional-dependencies.more = ['b', 'far']\n[tool.uv.sources]\nfar.path = '../../far'"
    )
    files = {
        "libs/a/pyproject.toml": a,
        "libs/tested/pyproject.toml": package("tested", "[dependency-groups]\ntest = ['c']"),
        "libs/tested/tests/test_it.py": "",
        "libs/docs/pyproject.toml": package("docs"),
        "far/pyproject.toml": package("far"),
    }
    root = package("mine", f"dependencies = ['a[more]']\n{sources}{WORKSPACE}")
    draft = drafted(root, MEMBERS | files)
    tested = {"path": "libs/tested", "groups": ["test"]}
    assert draft.suite["project"] == [".", tested, "libs/a", "libs/b", "far"]
    assert unnamed(draft, "libs/docs", "libs/old") == ["libs/old"]


def test_a_root_that_is_no_project_brings_every_member(drafted):
    assert folders(drafted(WORKSPACE, MEMBERS)) == ["libs/a", "libs/b"]


def test_a_member_has_the_settings_and_the_siblings_of_its_workspace(drafted, tmp_path):
    top = f"[tool.uv]\nconstraint-dependencies = ['c<2']\nsources.b.workspace = true\n{WORKSPACE}"
    drafted(top, MEMBERS | {"libs/a/pyproject.toml": package("a", "dependencies = ['b']")})
    member = tmp_path / "libs/a"
    draft = draft_config(Sources(member, read_metadata(member)), "./h.whl")
    assert (folders(draft), draft.suite["constraints"]) == ([".", "../b"], ["c<2"])


def test_no_build_isolation_holds_for_our_own_projects_and_is_named_for_others(drafted):
    draft = drafted(package("mine", "[tool.uv]\nno-build-isolation-package = ['mine', 'flash']"))
    assert (draft.suite["project"], draft.suite["requires"]) == (
        {"build-isolation": False},
        ["setuptools"],
    )
    assert not unnamed(draft, "left out for flash")


@pytest.mark.slow
@pytest.mark.usefixtures("bare")
def test_the_tests_import_a_member_and_not_the_indexs_package_of_its_name(project, index, locked):
    index.mirror("setuptools")
    tables = f"[tool.uv.sources]\nalpha.workspace = true\n{WORKSPACE}"
    project.write("pyproject.toml", f"{UNBUILT}dependencies = ['alpha']\n{tables}")
    project.write("libs/alpha/pyproject.toml", package("alpha"))
    project.write("libs/alpha/src/alpha/__init__.py", "OURS = True")
    init(locked)
    assert "alpha" not in locked.pins()
    assert locked.show("alpha.OURS") == "True"
