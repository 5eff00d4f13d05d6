import pytest

from tests.support.project import PYTHON

pytestmark = pytest.mark.slow

THIS_TAG = f"cp{PYTHON.replace('.', '')}-none-any"


@pytest.fixture(autouse=True)
def releases(index):
    for version in ("1.0", "2.0", "3.0"):
        index.publish("alpha", version, requires=["beta"])
        index.publish("beta", version)


def test_direct_requirements_get_their_floors_and_all_else_is_current(project, index, locked):
    index.publish("pytest", "7.4.0")
    index.publish("pytest-xdist", "3.0.2")
    project.configure(requires=["alpha>=2"], resolution="oldest")
    assert "note" not in locked.lock()
    pins = locked.pins()
    assert (pins["alpha"], pins["beta"], pins["pytest"]) == ("2.0", "3.0", pytest.__version__)

    index.publish("beta", "4.0")
    project.configure(requires=["alpha>=1"], resolution="oldest")
    assert locked.harness("lock", "--check").code == 2
    locked.lock()
    assert (locked.pins()["alpha"], locked.pins()["beta"]) == ("1.0", "3.0")
    locked.lock("--upgrade")
    assert (locked.pins()["alpha"], locked.pins()["beta"]) == ("1.0", "4.0")

    project.configure(requires=["alpha>=1"])
    assert "resolved to the oldest releases" in locked.harness("lock", "--check").output
    assert "alpha 1.0 -> 3.0" in locked.lock()


def test_a_requirement_with_no_floor_is_named(project, index, locked):
    for version in ("1.0", "2.0"):
        index.publish("pytest-thing", version)
        index.publish("tool", version)
    project.write(
        "pyproject.toml",
        "[project]\nname = 'mine'\nversion = '1'\ndependencies = ['alpha', 'beta']\n"
        "[dependency-groups]\ntest = ['tool']",
    )
    project.configure(
        project={"groups": ["test"], "install": False},
        requires=["pytest-thing"],
        constraints=["beta>=2"],
        resolution="oldest",
    )
    notes = [line for line in locked.lock().splitlines() if line.startswith("note")]
    assert notes[0].startswith("note: alpha has no floor, so suite 'cpu' gets 1.0")
    assert notes[1:] == [
        "note: these test tools have no floor, and stay recent in suite 'cpu': pytest-thing, tool"
    ]
    got = [locked.pins()[name] for name in ("alpha", "beta", "pytest-thing", "tool")]
    assert got == ["1.0", "2.0", "2.0", "2.0"]


@pytest.mark.parametrize(
    ("floor", "expected"),
    [
        ({"python": ">=4"}, "2.0"),
        ({"yanked": True}, "2.0"),
        ({"tag": "cp36-cp36m-manylinux1_x86_64", "sdist": True}, "2.0"),
        ({"tag": "py36+-none-any", "sdist": True}, "2.0"),
        ({"buildable": False}, "2.0"),
        ({"wheel": False}, "1.0"),
        ({"tag": THIS_TAG}, "1.0"),
    ],
)
def test_the_floor_is_the_lowest_release_that_installs(project, index, locked, floor, expected):
    index.publish("gamma", "1.0", **floor)
    index.publish("gamma", "2.0")
    index.publish("gamma", "3.0")
    project.configure(requires=["gamma>=1"], resolution="oldest")
    output = locked.lock()
    assert locked.pins()["gamma"] == expected
    assert ("and not its floor 1.0" in output) == (expected == "2.0" and "yanked" not in floor)


def test_a_floor_whose_dependency_has_no_wheel_is_passed_over(project, index, locked):
    index.publish("native", "1.0", tag="cp36-cp36m-manylinux1_x86_64", sdist=True)
    index.publish("native", "2.0", tag=THIS_TAG)
    index.publish("gamma", "1.0", requires=["native<2"])
    index.publish("gamma", "2.0", requires=["native"])
    project.configure(requires=["gamma>=1"], resolution="oldest")
    locked.lock()
    assert (locked.pins()["gamma"], locked.pins()["native"]) == ("2.0", "2.0")


def test_a_floor_wins_over_the_newest_release_of_a_tool_or_a_dependency(project, index, locked):
    for name in ("pytest-thing", "helper"):
        index.publish(name, "1.0", requires=["beta"])
        index.publish(name, "2.0", requires=["beta>=3"])
    index.publish("gamma", "1.0", requires=["helper", "alpha>=2"])
    requires = ["pytest-thing", "alpha>=1", "gamma>=1", "beta>=1"]
    project.configure(requires=requires, resolution="oldest")
    assert (
        "floor 1.0: this Python or another floor rules that out, or what needs it does (gamma)"
        in locked.lock()
    )
    got = [locked.pins()[name] for name in ("pytest-thing", "helper", "alpha", "beta")]
    assert got == ["1.0", "1.0", "2.0", "1.0"]


def test_a_floor_of_pytest_goes_no_lower_than_can_run(project, index, locked):
    for version in ("5.0", "7.4.0"):
        index.publish("pytest", version)
    index.publish("pytest-xdist", "3.0.2")
    project.configure(requires=["pytest>=5", "pytest-xdist>=3"], resolution="oldest")
    locked.lock()
    assert locked.pins()["pytest"] == "7.4.0"


def test_a_pin_that_was_moved_off_its_floor_makes_the_lock_stale(project, locked):
    project.configure(requires=["alpha>=1"], resolution="oldest")
    locked.lock()
    locked.edit("\nalpha==1.0", "\nalpha==2.0")
    assert "off its floor, alpha==1.0" in locked.harness("lock", "--check").output
