import pytest

from tests.init.drafts import PROJECT, asked, unnamed


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ('"^7.1"', "a<8,>=7.1"),
        ('"^0.2.3"', "a<0.3,>=0.2.3"),
        ('"^0.0"', "a<0.1,>=0.0"),
        ('"~0.11"', "a<0.12,>=0.11"),
        ('"~1"', "a<2,>=1"),
        ('"~=1.2"', "a~=1.2"),
        ('"1.2.*"', "a==1.2.*"),
        ('">= 1 < 2"', "a<2,>=1"),
        ('"*"', "a"),
        ('{version = "1", extras = ["x"], platform = "linux"}', "a[x]==1"),
        ('[{version = "1", python = "<3.11"}, {version = "2", python = "^3.11"}]', "a==2"),
        ('{git = "git@host.invalid:a", tag = "v1"}', "a @ git+ssh://git@host.invalid/a@v1"),
    ],
)
def test_a_poetry_constraint_keeps_its_meaning(drafted, given, expected):
    draft = drafted(f"{PROJECT}[tool.poetry.group.test.dependencies]\na = {given}")
    assert (asked(draft), draft.notes) == ({expected}, ())


def test_what_only_poetry_can_say_is_named(drafted):
    draft = drafted("""
        [tool.poetry]
        dependencies.python = "~3.9 || ~3.11"
        source = [{name = "private", url = "https://host.invalid"}]
        dev-dependencies = {a = "^1 || ^3", near = {path = "../near"}}
    """)
    assert (draft.pythons, asked(draft)) == (("3.9", "3.11"), {"a"})
    assert not unnamed(draft, "^1 || ^3", "near", "private")


@pytest.mark.parametrize(
    ("name", "expected"), [("hatch-test", {"b"}), ("test", {"a<8", "b"}), ("docs", {"a<8"})]
)
def test_hatch_environments_inherit_as_in_hatch(drafted, name, expected):
    envs = f'[envs.default]\ndependencies = ["a<8"]\n[envs.{name}]\nextra-dependencies = ["b"]'
    assert asked(drafted(PROJECT + envs.replace("[envs", "[tool.hatch.envs"))) == expected
    assert asked(drafted(PROJECT, {"hatch.toml": envs})) == expected


def test_hatch_gives_features_and_variables_and_the_rest_is_named(drafted):
    env = """
        [envs.test]
        features = ["io"]
        dependencies = ["near @ {root:uri}/near"]
        env-vars = {A = "1", OTHER = "{env:B}"}
        overrides.matrix.v.dependencies = ["b"]
    """
    draft = drafted(PROJECT, {"hatch.toml": env})
    suite = draft.project.suite("cpu")
    assert (suite.projects[0].extras, suite.env, suite.requires) == (("io",), {"A": "1"}, ())
    assert not unnamed(draft, "near", "OTHER", "overrides")


def test_pdm_gives_its_requirements_and_local_paths_are_named(drafted):
    test = '["a>=1", "-e file:///${PROJECT_ROOT}/near#egg=near"]'
    draft = drafted(f"{PROJECT}[tool.pdm.dev-dependencies]\ntest = {test}")
    assert (asked(draft), unnamed(draft, "near")) == ({"a>=1"}, [])


def test_uv_sources_become_requirements_and_indexes(drafted):
    uv = """dependencies = ["a", "b", "near"]
        [tool.uv]
        index = [{name = "own", url = "https://host.invalid/simple", explicit = true}]
        sources.a = {git = "https://host.invalid/a", tag = "v1"}
        sources.b = {index = "own"}
        sources.near = {path = "../near"}
    """
    draft = drafted(PROJECT + uv)
    assert draft.suite["requires"] == ["a @ git+https://host.invalid/a@v1"]
    assert (draft.suite["indexes"], unnamed(draft, "near")) == (["https://host.invalid/simple"], [])
