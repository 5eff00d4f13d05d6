import pytest

from tests.init.adopting import UNBUILT, init
from tests.init.drafts import PROJECT, unnamed


def test_sources_become_requirements_and_indexes(drafted):
    uv = """dependencies = ["a", "b", "c", "near"]
        [tool.uv]
        index = [
            {name = "own", url = "https://host.invalid/simple", explicit = true},
            {name = "mac", url = "https://mac.invalid/simple", explicit = true},
        ]
        sources.a = {git = "https://host.invalid/a", tag = "v1"}
        sources.b = [
            {index = "mac", marker = "sys_platform == 'darwin'"},
            {index = "own", marker = "sys_platform == 'linux'"},
        ]
        sources.c = {index = "mac", extra = "io"}
        sources.near = {path = "../near"}
    """
    draft = drafted(PROJECT + uv)
    [requirement] = draft.suite["requires"]
    assert requirement.replace(" ", "") == "a@git+https://host.invalid/a@v1"
    assert draft.suite["indexes"] == ["https://host.invalid/simple"]
    assert not unnamed(draft, "../near", "the source of c was left out", "not b alone")


@pytest.mark.parametrize(
    "line",
    [
        "prerelease = 'allow'",
        "exclude-newer = '7 days'",
        "exclude-newer-package = {a = '2020-01-01'}",
        "index-strategy = 'unsafe-best-match'",
        "index-url = 'https://host.invalid/simple'",
        "extra-index-url = ['https://me:FAKEPW@host.invalid/simple']",
        "find-links = ['wheels']",
        "no-index = true",
        "no-binary-package = ['a']",
        "build-constraint-dependencies = ['setuptools<80']",
        "dependency-metadata = [{name = 'a'}]",
        "resolution = 'lowest'",
        "of-a-later-release = 1",
    ],
)
@pytest.mark.parametrize("table", ["[tool.uv]", "[tool.uv.pip]", "uv.toml"])
def test_a_setting_that_no_key_can_hold_in_full_is_named(drafted, table, line):
    files = {table: line} if table == "uv.toml" else {"pyproject.toml": f"{PROJECT}{table}\n{line}"}
    draft = drafted(PROJECT, files)
    assert not unnamed(draft, f"`{line.partition(' ')[0]}`")
    assert "FAKEPW" not in draft.text + "".join(draft.notes)


def test_uv_toml_hides_the_settings_of_the_table_but_not_its_bounds(drafted):
    table = "[tool.uv]\nresolution = 'lowest'\nconstraint-dependencies = ['a<2']"
    draft = drafted(PROJECT + table, {"uv.toml": "cache-dir = 'here'"})
    assert (draft.suite["resolution"], draft.suite["constraints"], draft.notes) == (
        None,
        ["a<2"],
        (),
    )


@pytest.mark.parametrize("value", ["1", "'text'", "[1, 'a[x]<1', {b = 2}]", "{a = [1]}", "true"])
def test_a_value_of_the_wrong_kind_still_gives_a_config(drafted, value):
    keys = "constraint-dependencies override-dependencies index index-url exclude-newer pip"
    keys += " default-groups sources.a workspace.members workspace.exclude"
    table = "\n".join(f"{key} = {value}" for key in keys.split())
    draft = drafted(f"{PROJECT}dependencies = ['a']\n[tool.uv]\n{table}")
    assert draft.project.suite("cpu").indexes == ()
    assert not unnamed(draft, "constraints", "exclude-newer")


@pytest.mark.slow
@pytest.mark.usefixtures("bare")
@pytest.mark.parametrize(
    "table",
    [
        "[tool.uv]\nconstraint-dependencies = ['alpha<2']",
        "[tool.uv]\noverride-dependencies = ['alpha==1.0']",
        "[tool.uv]\nresolution = 'lowest-direct'",
        "[tool.uv]\nexclude-newer = 2021-01-01T00:00:00Z",
        "[tool.hatch.envs.hatch-test.env-vars]\nUV_CONSTRAINT = 'ci/c.txt'",
        "[tool.tox.env_run_base]\ndeps = ['-c ci/c.txt']",
    ],
)
def test_the_lock_has_the_release_that_the_projects_own_tool_takes(project, locked, table):
    project.write("pyproject.toml", f"{UNBUILT}dependencies = ['alpha>=1']\n{table}")
    project.write("ci/c.txt", "alpha<2")
    init(locked)
    assert locked.pins()["alpha"] == "1.0"
    assert locked.harness("lock", "--check").code == 0
