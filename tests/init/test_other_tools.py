import textwrap

import pytest

from harness.envs.project.sources import Sources
from harness.init import existing_locks, files, gpu, stages
from harness.init.draft import survey
from harness.locks import suite_requirements
from harness.locks.pyproject import read_metadata
from harness.model import LockId

PROJECT = '[project]\nname = "mine"\nrequires-python = ">=3.10"\noptional-dependencies.io = []\n'


@pytest.fixture
def drafted(tmp_path):
    def draft(pyproject="", more=()):
        for name, text in {"pyproject.toml": pyproject, **dict(more)}.items():
            (tmp_path / name).write_text(textwrap.dedent(text))
        return survey(Sources(tmp_path, read_metadata(tmp_path)), "./h.whl")

    return draft


def asked(draft, python="3.11"):
    return set(suite_requirements(draft.project, LockId("cpu", python))) - {
        "pytest",
        "pytest-xdist",
    }


def unnamed(draft, *words):
    return [word for word in words if word not in "\n".join(draft.notes)]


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


def test_tox_gives_files_conditions_and_variables(drafted):
    tox = """
        [base]
        deps = b  # why
        [testenv]
        extras = io, gone
        deps =
            {[base]deps}
            -r{toxinidir}/req.txt
            -r absent.txt
            py{310,311}: c
            !py311-!old: d
            old: e<1
        setenv =
            MODE = a: b
            PYTHONPATH = {toxinidir}/lib
            DATA = {envtmpdir}
        commands = pytest -m fast
    """
    draft = drafted(PROJECT, {"tox.ini": tox, "req.txt": "a\n-c limits.txt"})
    assert (asked(draft), asked(draft, "3.12")) == ({"a", "b", "c"}, {"a", "b", "d"})
    suite = draft.project.suite("cpu")
    assert (suite.env, suite.under_test.extras) == (
        {"MODE": "a: b", "PYTHONPATH": "./lib"},
        ("io",),
    )
    assert not unnamed(draft, "absent.txt", "old: e<1", "DATA", "-m fast", "gone", "-c limits.txt")


def test_packages_that_only_tox_lists_are_named_and_its_variables_kept(drafted):
    tox = '[tool.tox.env_run_base]\ndeps = ["only-tox"]\nset_env = {A = "1"}\n'
    draft = drafted(f'{PROJECT}[dependency-groups]\ntest = ["a"]\n{tox}')
    assert (asked(draft), draft.project.suite("cpu").env) == ({"a"}, {"A": "1"})
    assert not unnamed(draft, "only-tox")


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
    assert (suite.under_test.extras, suite.env, suite.requires) == (("io",), {"A": "1"}, ())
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


def test_the_locks_of_poetry_and_pdm_give_versions_and_commits(tmp_path):
    (tmp_path / "poetry.lock").write_text("""package = [
      {name = "A", version = "1", markers = "python_version < '3.12'"},
      {name = "A", version = "2", markers = {test = "python_version >= '3.12'"}},
      {name = "b", version = "1", source = {type = "git", url = "x://b", resolved_reference = "f"}},
      {name = "c", version = "1", git = "x://c", revision = "e"},
    ]""")
    pins = existing_locks.earlier_pins(existing_locks.earlier_lock(tmp_path), "3.11")
    assert [pins[n].requirement for n in "abc"] == ["a==1", "b @ git+x://b@f", "c @ git+x://c@e"]


@pytest.mark.parametrize(
    ("ci", "stage", "told"),
    [
        ("stages: [lint, deploy]\na: {script: !reference [b, c]}", "lint", "are in 'lint'"),
        ("stages: [build, Unit tests]", "Unit tests", "are in 'Unit tests'"),
        ("include: [{local: /more.yml}]", "qa", "are in 'qa'"),
        ("stages: [.pre]", "test", "add 'test'"),
        ("stages: [lint, test]", "test", None),
        ("a: {script: [make]}", "test", None),
    ],
)
def test_the_jobs_get_a_stage_that_exists(drafted, ci, stage, told):
    project = drafted(more={stages.CI_FILE: ci, "more.yml": "stages: [qa]"}).project
    assert f"stage: {stage}\n" in files.render_jobs(project)
    adoption = files.Adoption(project, {"harness.yaml": ""})
    files._check_stage(adoption)
    assert [told in note for note in adoption.notes] == ([True] if told else [])


@pytest.mark.parametrize(
    ("test", "lock", "needed"),
    [
        ("", "cupy-cuda12x==1", True),
        ("import torch", "numpy==1", True),
        ("import torch", "torch==1", False),
        ("cupy = pytest.importorskip('cupy')", "numpy==1", False),
    ],
)
def test_tests_that_need_the_gpu_suite_are_noticed(tmp_path, test, lock, needed):
    (tmp_path / "test_it.py").write_text(test)
    assert bool(gpu.gpu_only(tmp_path, ["test_it.py"], lock)) == needed
