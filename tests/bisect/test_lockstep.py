"""`harness bisect` on a package that pins another exactly, with real wheels, uv and pytest."""

import pytest

from harness import cli
from harness.bisect.oracles.pin_oracle import PinOracle
from tests.support.bumps import call, steps, write_ends

pytestmark = pytest.mark.slow


@pytest.fixture
def ends(project, index):
    """Publish `app` 1 to 3, which pin `core` 1, 3 and 5, and return the flags of the two ends."""
    project.env.update(index.env, GIT_ALLOW_PROTOCOL="file")
    for release in range(1, 6):
        index.publish("core", str(release), {"core/__init__.py": f"RELEASE = {release}\n"})
    for release, core in ((1, 1), (2, 3), (3, 5)):
        files = {"app/__init__.py": f"RELEASE, CORE = {release}, {core}\n"}
        index.publish("app", str(release), files, requires=[f"core=={core}"])
    project.configure(requires=["app"])
    return write_ends(project, "app==1 core==1", "app==3 core==5")


def test_a_guilty_leader_is_blamed_and_its_follower_only_moved_with_it(project, ends):
    project.add_test("def test_it(): import app; assert app.RELEASE < 3")
    _, found = call(project, "bisect", *ends)
    assert steps(found) == [("app", "2", "3")]
    assert found["culprits"][0]["moved_with"] == ["core 3 -> 5"]


@pytest.mark.parametrize("release", [4, 5])
def test_a_guilty_follower_is_blamed_at_its_own_release(project, ends, release):
    project.add_test(f"def test_it(): import core; assert core.RELEASE < {release}")
    _, found = call(project, "bisect", *ends)
    assert steps(found) == [("core", str(release - 1), str(release))]
    assert found["trials"] <= 1 + 2 + 6 + 12
    assert found["culprits"][0]["constraint"] == f"core<={release - 1}"


def test_pins_that_refuse_any_other_partner_are_rivals(project, index, ends, monkeypatch):
    project.add_test("""
        def test_it():
            import app, core
            if app.CORE != core.RELEASE:
                raise SystemError("app was built for another core")
            assert core.RELEASE < 5
    """)
    suspects = []
    monkeypatch.setattr(PinOracle, "suspect", lambda _, test, boundary: suspects.append(boundary))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.chdir(project.root)
    index.activate(monkeypatch)
    cli.call(["bisect", *ends])
    assert [(one.name, one.first_bad, one.inseparable) for one in suspects] == [
        ("app", "3", ("core",))
    ]
