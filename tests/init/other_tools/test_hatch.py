import pytest

from tests.init.drafts import PROJECT, asked, package, unnamed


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


def test_the_resolvers_variables_become_keys_or_notes_and_never_reach_the_tests(drafted):
    env = """
        [envs.hatch-test.env-vars]
        UV_CONSTRAINT = "{root}/ci/a.txt limits"
        UV_OVERRIDE = "ci/a.txt"
        UV_RESOLUTION = "lowest-direct"
        PIP_EXTRA_INDEX_URL = "https://one.invalid/simple https://me:FAKEPW@two.invalid/simple"
        PIP_CONSTRAINT = "made/later.txt"
        UV_PRERELEASE = "allow"
        UV_TORCH_BACKEND = "cpu"
        UV_INDEX_OWN_PASSWORD = "FAKEPW"
        UV_INDEX = "{env:MIRROR}"
        PIP_DISABLE_PIP_VERSION_CHECK = "1"
        SERVER = "https://me:FAKEPW@host.invalid"
        [envs.hatch-test.overrides]
        matrix.deps.env-vars = [{if = ["old"], key = "UV_EXCLUDE_NEWER", value = "2020-01-01"}]
    """
    draft = drafted(PROJECT, {"hatch.toml": env, "ci/a.txt": "a<2", "limits": "b<2"})
    suite = draft.project.suite("cpu")
    assert (suite.constraints, suite.overrides) == (("ci/a.txt", "./limits"), ("ci/a.txt",))
    assert (suite.resolution, suite.indexes) == ("oldest", ("https://one.invalid/simple",))
    assert suite.env == {}
    named = ["made/later.txt", "UV_PRERELEASE", "UV_TORCH_BACKEND", "UV_INDEX was", "SERVER"]
    assert not unnamed(draft, *named, "PIP_EXTRA_INDEX_URL", "UV_EXCLUDE_NEWER", "OWN_PASSWORD")
    assert unnamed(draft, "FAKEPW", "VERSION_CHECK") == ["FAKEPW", "VERSION_CHECK"]
    assert "FAKEPW" not in draft.text


@pytest.mark.parametrize(("other", "expected"), [("test-min", ["c.txt"]), ("hatch-test", [])])
def test_the_default_environment_counts_unless_the_tests_have_their_own(drafted, other, expected):
    envs = f'[envs.default.env-vars]\nUV_CONSTRAINT = "c.txt"\n[envs.{other}]'
    files = {"hatch.toml": envs, "c.txt": "a<2"}
    draft = drafted(PROJECT + "optional-dependencies.test = ['a']", files)
    assert (draft.suite["constraints"], unnamed(draft, other)) == (expected, [])


def test_the_members_of_a_workspace_and_local_requirements_join_the_project(drafted):
    env = """
        [envs.test]
        dependencies = ["near[x] @ {root:uri}/near"]
        workspace.members = ["libs/*", {path = "libs/a", features = ["x"]}, "gone"]
        workspace.exclude = ["libs/old*"]
    """
    names = ("near", "libs/a", "libs/b", "libs/older")
    files = {f"{name}/pyproject.toml": package(name.rpartition("/")[2]) for name in names}
    draft = drafted(PROJECT, {"hatch.toml": env, **files})
    listed = [(one.path, one.extras) for one in draft.project.suite("cpu").projects]
    assert listed == [(".", ()), ("libs/a", ("x",)), ("libs/b", ()), ("near", ("x",))]
    assert not unnamed(draft, "gone")
