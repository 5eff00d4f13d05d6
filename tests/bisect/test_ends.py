"""The ends of a bisection, from other tools' files and from reports."""

import json
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace
from uv import find_uv_bin

from harness.base.errors import InputError, MachineError
from harness.bisect import ends
from harness.config import load_project
from harness.model import LockId
from harness.runner import RunRequest
from harness.trials.workspace import open_workspace
from tests.support.bumps import call, check, publish, steps
from tests.support.project import PYTHON
from tests.support.runs import make_run, passed, write_run

CPU = LockId("cpu", PYTHON)
LOCK = f"lockfiles/py{PYTHON}/cpu.txt"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def inside(project, monkeypatch):
    monkeypatch.chdir(project.root)


@pytest.fixture
def packages(project, index, monkeypatch):
    """Publish `alpha`, which the suite requires and which needs `base`, and some others."""
    index.activate(monkeypatch)
    for version in ("1", "2"):
        index.publish("alpha", version, requires=["base"])
        for name in ("base", "helper", "other"):
            index.publish(name, version)
    project.configure(requires=["alpha"])
    return index


def read(project, given, text=None):
    if text is not None:
        project.write(given, text)
    return ends.read_end(load_project(project.root), CPU, str(given), "--good")


def versions(end, *names):
    return {name: pin.label for name, pin in end.lock.pins.items() if name in names or not names}


def installable(project, good, bad="alpha==2\nbase==2", **how):
    """Return the two ends as trials get them, and all that was said."""
    both, said = (read(project, "good.txt", good), read(project, "bad.txt", bad)), []
    request = RunRequest(project=load_project(project.root), suite="cpu", **how)
    with open_workspace(request, print) as workspace:
        return *ends.installable(workspace, None, *both, said.append), "\n".join(said)


LISTS = {
    "freeze": """
        WARNING: Ignoring invalid distribution -ip (/usr/lib/python3/dist-packages)
        DEPRECATION: Loading egg at /usr/lib/x.egg is deprecated.
          Discussion can be found elsewhere.
        Alpha_One==1.0
        # Editable install with no version control (local==3)
        -e /home/me/local
        mine==0.1
    """,
    "table": """
        Using Python 3.11.7 environment at: .venv
        \x1b[1mPackage   Version Editable project location\x1b[0m
        --------- ------- -------------------------
        Alpha_One 1.0
        local     3       /home/me/my local
        mine      0.1

        [notice] A new release of pip is available: 23.2 -> 24.0
    """,
    "verbose table": """
        Package   Version Editable project location Location   Installer
        --------- ------- ------------------------- ---------- ---------
        Alpha_One 1.0                               /env/site  pip
        local     3       /home/me/local            /env/site  pip
    """,
    "json": json.dumps(
        [
            {"name": "Alpha_One", "version": "1.0"},
            {"name": "local", "version": "3", "editable_project_location": "/home/me/local"},
        ]
    ),
    "pylock": """
        lock-version = "1.0"
        [[packages]]
        name = "alpha-one"
        version = "0.9"
        marker = "python_version < '3'"
        [[packages]]
        name = "alpha-one"
        version = "1.0"
        marker = "python_version >= '3'"
        [[packages]]
        name = "local"
        directory = {path = "../local"}
        [[packages]]
        name = "mine"
        directory = {path = "."}
    """,
}


@pytest.mark.parametrize("kind", LISTS)
def test_each_format_gives_the_releases_without_local_packages_or_the_project(project, kind):
    project.write("pyproject.toml", "[project]\nname = 'mine'")
    end = read(project, "any-name", LISTS[kind])
    assert versions(end) == {"alpha-one": "1.0"}
    assert list(end.listing.unusable) == ["local"]


def test_a_git_pin_of_a_pylock_keeps_its_commit_and_its_folder(project):
    vcs = f"type = 'git', url = 'https://host.invalid/r', commit-id = '{'a' * 40}'"
    text = f"lock-version = '1.0'\n[[packages]]\nname = 'a'\nvcs = {{{vcs}, subdirectory = 'py'}}"
    url = read(project, "pylock.dev.toml", text).lock.pins["a"].url
    assert url == f"git+https://host.invalid/r@{'a' * 40}#subdirectory=py"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a==1\nnot a pin at all", "end:2: 'not a pin at all' is not a requirement"),
        ("a==1\n<<<<<<< HEAD", "end:2: a merge conflict"),
        ("Package Version\n--- ---\na 1\nb", "end:4: 'b' is no package with its version"),
        ('[{"name": "a",\n"version": }]', "end:2: this is not valid JSON"),
        ("lock-version = '1.0'\npackages = ]", "end:2: this is not valid TOML"),
        ("lock-version = '2.0'\npackages = []", "end has lock-version 2.0"),
        ("lock-version = '1.0'\n[[packages]]\nname = 'a'\nmarker = '?'", "end:2: the marker '?'"),
        ("version = 1\nrequires-python = '<3'", "end is for Python <3"),
        ("[[package]]\nname = 'of-poetry'", "end is no uv.lock"),
        ("version = 99\nrequires-python = '>=3'", "end: uv can't read it"),
        ("WARNING: nothing", "end holds no pins"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_the_cause_and_a_fix(project, text, said):
    with pytest.raises(InputError) as caught:
        read(project, "end", text)
    assert said in caught.value.message
    assert caught.value.fix


@slow
def test_a_uv_lock_gives_this_pythons_fork_its_groups_and_only_the_extras_that_are_needed(
    project, packages, tmp_path
):
    for name in ("heavy", "windows"):
        packages.publish(name, "1")
    metadata = f"""
        [project]
        name = "mine"
        version = "1"
        requires-python = ">=3.9"
        dependencies = [
            "other==2; python_version < '{PYTHON}'",
            "other==1; python_version >= '{PYTHON}'",
            "windows; sys_platform == 'win32'",
        ]
        optional-dependencies = {{a = ["alpha==1", "base==1", "heavy"], b = ["base==2"]}}
        [dependency-groups]
        test = ["helper==1"]
        [tool.uv]
        conflicts = [[{{extra = "a"}}, {{extra = "b"}}]]
    """
    folder = project.write("../elsewhere/pyproject.toml", metadata).parent
    subprocess.run([find_uv_bin(), "lock", "-q"], cwd=folder, check=True)
    good, _, _ = installable(project, (folder / "uv.lock").read_text())
    found = versions(good, "alpha", "base", "helper", "other", "heavy", "windows", "mine")
    assert found == {"alpha": "1", "base": "1", "helper": "1", "other": "1"}


@slow
def test_a_uv_lock_of_a_workspace_with_no_project_at_its_top_gives_its_groups(project, packages):
    top = "[tool.uv.workspace]\nmembers = ['part']\n[dependency-groups]\ntest = ['helper==1']"
    part = "[project]\nname = 'part'\nversion = '1'\ndependencies = ['other==1']"
    folder = project.write("../elsewhere/pyproject.toml", top).parent
    project.write("../elsewhere/part/pyproject.toml", part)
    command = [find_uv_bin(), "lock", "-q", "--python", sys.executable]
    subprocess.run(command, cwd=folder, check=True)
    assert versions(read(project, folder / "uv.lock")) == {"helper": "1", "other": "1"}


@slow
def test_lines_that_the_suite_does_not_need_are_left_out_and_named(project, packages):
    packages.publish("system", "1", buildable=False)
    packages.publish("picky", "1", requires=["base>=2"])
    packages.publish("rival", "1", requires=["helper>=2"])
    noise = {
        "pkg-resources": "pkg_resources==0.0.0",
        "conda": "conda @ file:///gone/work",
        "apt": "apt==2.4.0ubuntu1",
        "far": f"far @ git+{project.root.as_uri()}/gone@{'a' * 40}",
        **{name: f"{name}==1" for name in ("system", "picky", "rival")},
    }
    lines = ["alpha==1", "base==1", *noise.values(), "helper==1"]
    good, _, said = installable(project, "\n".join(lines), "alpha==2\nhelper==2")
    assert versions(good, "alpha", "helper", *noise) == {"alpha": "1", "helper": "1"}
    places = {line.split()[3] for line in said.splitlines()}
    assert places == {f"good.txt:{number}:" for number in range(3, 10)}


@slow
def test_a_pin_that_is_left_out_of_one_end_is_no_suspect(project, packages):
    good, bad, said = installable(project, "alpha==1\nhelper==1", "alpha==2\nhelper==9")
    assert versions(good, "helper") == versions(bad, "helper") == {"helper": "1"}
    assert said.startswith("note: left out bad.txt:2: helper==9 can't be had")
    assert said.endswith("(trials have 1)")


@slow
@pytest.mark.parametrize("line", ["base==9", "base @ file:///gone", "base==1ubuntu1", "base>=1"])
def test_a_package_that_the_suite_needs_is_never_replaced(project, packages, line):
    with pytest.raises(InputError, match=r"(?s)good\.txt.*base"):
        installable(project, f"alpha==1\n{line}")


@slow
def test_an_index_that_refuses_an_unneeded_package_is_the_machines_fault(project, packages):
    packages.forbidden.add("helper")
    with pytest.raises(MachineError):
        installable(project, "alpha==1\nhelper==1")


@slow
def test_unneeded_lines_stop_nothing_over_the_installed_packages(project, packages):
    project.configure()
    good, bad, said = installable(project, "helper==1\ngone==1", "helper==2", use_installed=True)
    assert (versions(good), versions(bad)) == ({"helper": "1"}, {"helper": "2"})
    assert "left out good.txt:2: gone==1" in said


@slow
def test_a_package_that_only_the_tests_import_is_found_between_two_noisy_lists(project, packages):
    publish(packages, "secret", ["1", "2"], ["3", "4"])
    project.add_test(check("secret"))
    project.write("good.txt", "Package Version\n--- ---\nalpha 1\nsecret 1\npkg_resources 0.0.0")
    project.write("bad.txt", "alpha==1\nsecret==4\ncertifi @ file:///gone/work")
    _, found = call(project, "bisect", "--good", "good.txt", "--bad", "bad.txt")
    assert steps(found) == [("secret", "2", "3")]


def run_with(lock_text, suite="cpu", **environment):
    run = make_run(passed("test_a"), suite=suite)
    fields = {"python": f"{PYTHON}.1", "lock_text": lock_text, "use_installed": False}
    return replace(run, environment=replace(run.environment, **fields, **environment))


def test_a_report_is_an_end_as_a_file_a_folder_a_zip_or_an_id(project, tmp_path):
    commit = project.commit()
    run = replace(run_with("alpha==1", commit=commit), id="20250101-120000-cpu-3f2a")
    folder = write_run(project.root / ".harness/runs" / run.id, run)
    write_run(tmp_path / "all/cpu", run)
    write_run(tmp_path / "all/more", replace(run_with("alpha==2", suite="more"), id="other"))
    artifacts = shutil.make_archive(tmp_path / "artifacts", "zip", tmp_path / "all")
    for given in (folder / "report.json", folder, artifacts, run.id, "last"):
        end = read(project, given)
        assert (versions(end), end.commit) == ({"alpha": "1"}, commit)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"dirty": True}, "had uncommitted changes"),
        ({"commit": "a" * 40}, "a commit that is not here"),
        ({"commit": "HEAD"}, "a commit that is not here"),
    ],
)
def test_a_report_whose_code_is_not_here_gives_only_its_pins(project, tmp_path, change, said):
    run = run_with("alpha==1", **{"commit": project.commit(), **change})
    end = read(project, write_run(tmp_path / "run", run))
    assert end.commit is None
    assert said in end.lock.notes[0]


def test_a_report_may_not_install_from_an_address_that_is_new_to_the_project(project, tmp_path):
    run = run_with("alpha @ https://host.invalid/alpha-1-py3-none-any.whl")
    with pytest.raises(InputError, match="addresses that this project's locks do not have"):
        read(project, write_run(tmp_path / "run", run))


def test_a_revision_from_before_the_lock_gets_the_present_one(project):
    commit = project.commit()
    project.write(LOCK, "alpha==2")
    end = read(project, "HEAD")
    assert (versions(end), end.commit) == ({"alpha": "2"}, commit)
    assert end.lock.notes == (f"HEAD has no {LOCK}, so it gets the present one",)
    with pytest.raises(InputError) as caught:
        ends.read_ends(load_project(project.root), CPU, None, None)
    assert "`harness why`" in caught.value.fix
