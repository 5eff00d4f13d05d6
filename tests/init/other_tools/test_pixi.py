import pytest
import yaml

from harness.config.pixi import this_subdir
from tests.init.adopting import init
from tests.init.drafts import PROJECT, unnamed

MANIFEST = "[workspace]\nname = 'mine'\n"
TESTING = ("python-3.12.4", "pytest-8.0")


def pixi_lock(**environments):
    """Return a pixi.lock whose environments have these conda packages."""
    listed = {
        name: [{"conda": f"https://channel.invalid/{this_subdir()}/{one}-0.conda"} for one in files]
        for name, files in environments.items()
    }
    return yaml.safe_dump(
        {
            "version": 6,
            "environments": {name: {"packages": {this_subdir(): listed[name]}} for name in listed},
            "packages": [dict(one) for files in listed.values() for one in files],
        }
    )


def test_a_project_that_only_pixi_describes_runs_in_its_environments(drafted):
    cuda = (*TESTING, "cuda-version-12.9")
    lock = pixi_lock(default=["python-3.12.4"], dev=TESTING, tests=TESTING, nvidia=cuda)
    tasks = "[feature.tests.tasks]\nplain = 'pytest -v'\nfast = {cmd = 'pytest -m fast'}"
    bounds = "[tool.uv]\nconstraint-dependencies = ['a<2']"
    draft = drafted(PROJECT + bounds, {"pixi.toml": MANIFEST + tasks, "pixi.lock": lock})
    assert yaml.safe_load(draft.text)["suites"] == {
        "cpu": {"paths": ["tests"], "pixi": "tests"},
        "gpu": {"paths": ["tests"], "pixi": "nvidia", "cuda": {12: []}},
    }
    assert draft.project.config.pythons == ("3.12",)
    assert not unnamed(
        draft, "pytest, dev got no suite", "the tasks fast add", "the constraints of"
    )


def test_a_project_that_lists_its_test_packages_for_pip_too_gets_both_suites(drafted):
    tables = "[dependency-groups]\ntest = ['pytest']\n[tool.pixi.workspace]\nchannels = []"
    draft = drafted(PROJECT + tables, {"pixi.lock": pixi_lock(default=TESTING)})
    suites = draft.project.config.suites
    assert {name: suite.pixi for name, suite in suites.items()} == {"cpu": None, "pixi": "default"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "pixi.lock does not exist"),
        ({"pixi.lock": "version: 3"}, "pixi.lock has format 3"),
        ({"pixi.lock": pixi_lock(default=["python-3.12.4"])}, "none has pytest"),
    ],
)
def test_a_pixi_that_cannot_run_the_tests_is_named(drafted, files, cause):
    draft = drafted(PROJECT, {"pixi.toml": MANIFEST, **files})
    assert (draft.project.suite("cpu").pixi, unnamed(draft, cause)) == (None, [])


def test_a_file_that_python_cannot_parse_costs_only_what_it_holds(drafted):
    files = {"pixi.toml": "[tasks", "uv.toml": "[pip", "pixi.lock": pixi_lock(default=TESTING)}
    draft = drafted(PROJECT, files)
    assert draft.project.suite("cpu").pixi == "default"
    assert not unnamed(draft, "whatever its tasks add", "uv.toml: all of it was left out")


@pytest.mark.usefixtures("bare")
def test_init_writes_no_lock_for_pixi_and_installs_nothing(project, locked):
    project.write("pixi.toml", MANIFEST)
    project.write("pixi.lock", pixi_lock(default=TESTING))
    output, _ = init(locked, compare=None)
    assert "was not compared with pytest alone, since pixi would have to install" in output
    assert "wrote .gitlab/harness.yml" in output
    assert not (project.root / "lockfiles").exists()
