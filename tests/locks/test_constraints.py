"""A suite's `constraints` and `overrides`."""

import pytest


@pytest.fixture(autouse=True)
def releases(index):
    index.publish("alpha", "1.0", requires=["beta<3"])
    index.publish("unused", "1.0")
    for version in ("1.0", "2.0", "3.0"):
        index.publish("beta", version)


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys", [{"constraints": ["ci/limits.txt"]}, {"requires-files": ["ci/test.txt"]}]
)
def test_a_constraint_bounds_a_pin_and_installs_nothing(project, locked, keys):
    project.write("ci/test.txt", "-c limits.txt")
    project.write("ci/limits.txt", "beta<2\nunused==1.0\nalpha<1; python_version < '3'")
    project.configure(requires=["alpha"], **keys)
    locked.lock()
    assert (locked.pins()["beta"], "unused" in locked.pins()) == ("1.0", False)
    assert locked.show("beta.__version__") == "1.0"
    project.write("ci/limits.txt", "beta==2.0")
    assert "allows only beta==2.0, the lock has 1.0" in locked.harness("run", "cpu").output
    assert "beta 1.0 -> 2.0" in locked.lock()
    project.write("ci/limits.txt", "beta<9")
    assert "constraints have changed" in locked.harness("lock", "--check").output


@pytest.mark.slow
def test_a_lock_that_meets_a_c_line_which_it_does_not_record_stays_current(project, locked):
    project.write("test.txt", "alpha")
    project.configure(**{"requires-files": ["test.txt"]})
    locked.lock()
    project.write("test.txt", "alpha\n-c limits.txt")
    project.write("limits.txt", "beta>=2")
    assert locked.harness("lock", "--check").code == 0


@pytest.mark.slow
def test_an_override_replaces_every_requirement_on_its_package(project, locked):
    project.configure(requires=["alpha", "beta<2"], overrides=["beta>=3"])
    locked.lock()
    assert locked.harness("lock", "--check").code == 0
    assert locked.show("beta.__version__") == "3.0"
    project.configure(requires=["alpha", "beta<2"], overrides=["beta>=2"])
    assert "overrides have changed" in locked.harness("lock", "--check").output


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("constraints: [ci/absent.txt]", "'ci/absent.txt' in 'constraints' does not exist"),
        ("overrides: [absent.in]", "'absent.in' in 'overrides' does not exist"),
        ("constraints: [beta]", "has no bound"),
        ("constraints: ['beta[x]<2']", "has an extra"),
        ("constraints: ['beta<<2']", "is not a PEP 508 requirement"),
        ("constraints: ['https://host.invalid/c.txt']", "from the network"),
        ("overrides: beta", "must be a list"),
        ("project: [., absent]", "has no pyproject.toml"),
        ("project: [., ./]", "listed twice"),
        ("resolution: lowest", "can't be 'lowest'"),
        ("pythons: []", "is empty"),
        ("pythons: [3.12t]", "there is no Python 3.12t"),
        ("platform: []", "is empty"),
        ("platform: [arm]", "is no platform"),
        ("setup: ['  ']", "is no command"),
        ("pixi: Not There", "can't name a pixi environment"),
    ],
)
def test_a_mistake_in_a_key_is_shown_with_its_line_and_a_remedy(project, locked, line, cause):
    project.write("pyproject.toml", "[project]\nname = 'mine'\nversion = '1'")
    project.write(
        "harness.yaml", f"pythons: [3.12]\nsuites:\n  cpu:\n    paths: [tests]\n    {line}"
    )
    called = locked.harness("lock")
    assert called.code == 2
    assert all(part in called.output for part in ("harness.yaml:5: ", cause, "fix: ")), (
        called.output
    )


def test_a_conflict_between_files_names_their_lines(project, locked):
    project.write("r.txt", "unused\nbeta>=2")
    project.write("c.txt", "beta<2")
    project.configure(constraints=["c.txt"], **{"requires-files": ["r.txt"]})
    assert "(see r.txt:2, c.txt:1)" in locked.harness("lock").output
