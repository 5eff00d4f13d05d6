import pytest

from tests.init.drafts import PROJECT, asked, package, unnamed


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


def test_pdm_gives_its_requirements_and_local_paths_are_named(drafted):
    test = '["a>=1", "-e file:///${PROJECT_ROOT}/near#egg=near"]'
    draft = drafted(f"{PROJECT}[tool.pdm.dev-dependencies]\ntest = {test}")
    assert (asked(draft), unnamed(draft, "near")) == ({"a>=1"}, [])


def test_local_packages_of_poetry_and_pdm_join_the_project(drafted):
    folders = {f"{name}/pyproject.toml": package(name) for name in ("one", "two")}
    tables = """
        [tool.poetry.dependencies]
        one = {path = "one", extras = ["x"]}
        [tool.pdm.dev-dependencies]
        test = ["-e two @ file:///${PROJECT_ROOT}/two"]
    """
    listed = drafted(PROJECT + tables, folders).suite["project"]
    assert listed[1:] == ["two", {"path": "one", "extras": ["x"]}]


def test_the_overrides_of_pdm_are_kept_and_its_other_settings_named(drafted):
    draft = drafted(f"""{PROJECT}
        [tool.pdm]
        resolution = {{allow-prereleases = true, overrides = {{a = "1.2", b = ">=2"}}}}
        source = [{{name = "private", url = "https://host.invalid"}}]
    """)
    assert draft.suite["overrides"] == ["a==1.2", "b>=2"]
    assert not unnamed(draft, "allow-prereleases", "private")
