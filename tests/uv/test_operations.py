"""The real uv, against the local index: what it resolves, and which error each failure becomes."""

import sys
from pathlib import Path

import pytest

from harness import uv
from harness.base.errors import MachineError
from tests.support.locks import Repository
from tests.support.project import PYTHON

PLATFORM = uv.Platform(PYTHON, "x86_64-manylinux_2_28", Path(sys.executable))


@pytest.fixture
def indexes(index, monkeypatch):
    index.activate(monkeypatch)
    return uv.Indexes({"UV_DEFAULT_INDEX": index.url})


@pytest.fixture
def resolve(indexes):
    def call(*requirements, **more):
        request = uv.ResolveRequest(requirements=requirements, **more)
        return uv.compile_requirements(request, PLATFORM, indexes)

    return call


@pytest.fixture
def install(indexes, tmp_path):
    uv.create_venv(Path(sys.executable), tmp_path / "env")

    def call(line, from_source=()):
        uv.install_pins(tmp_path / "env/bin/python", [line], indexes, from_source=from_source)

    return call


def refusal_of(call, *args, **more):
    with pytest.raises(uv.Refusal) as caught:
        call(*args, **more)
    return caught.value


def test_a_resolution_tells_what_each_package_needs_and_its_extras(index, resolve):
    index.publish("alpha", "1.0", requires=["My_Beta[x,y]", "absent"])
    index.publish("my-beta", "1.0", requires=["gamma; extra == 'x'", "gamma; extra == 'y'"])
    index.publish("gamma", "1.0")
    resolution = resolve("alpha", "gamma", constraints=["gamma<2"], without=["absent"])
    assert resolution.needs == {"alpha": {"my-beta"}, "my-beta": {"gamma"}, "gamma": set()}
    assert resolution.extras == {"alpha": (), "my-beta": ("x", "y"), "gamma": ()}


@pytest.mark.parametrize("requirement", ["alpha>1", "alpha==2", "unknown"])
def test_no_solution_is_a_plain_refusal(index, resolve, requirement):
    index.publish("alpha", "1.0")
    refusal = refusal_of(resolve, requirement)
    assert type(refusal) is uv.Refusal
    assert requirement.startswith(refusal.package or "no package")


def test_a_failed_build_names_its_package(index, install):
    index.publish("alpha", "1.0", buildable=False)
    refusal = refusal_of(install, "alpha==1.0", from_source=["alpha"])
    assert (type(refusal), refusal.package) == (uv.PackageFailed, "alpha")


def test_a_missing_wheel_names_what_would_have_to_be_built(index, install):
    index.publish("alpha", "1.0", wheel=False)
    refusal = refusal_of(install, "alpha==1.0")
    assert (type(refusal), refusal.packages) == (uv.WheelMissing, {"alpha"})


def test_a_hash_mismatch_tells_the_hash_that_the_file_has(index, install):
    (wheel,) = index.publish("alpha", "1.0")
    refusal = refusal_of(install, f"alpha==1.0 --hash=sha256:{'0' * 64}")
    assert (type(refusal), refusal.package) == (uv.HashMismatch, "alpha")
    assert refusal.computed == f"sha256:{wheel.sha256}"


@pytest.mark.parametrize("ref", ["no-such-branch", "a" * 40])
def test_a_missing_git_ref_is_a_failure_of_git(resolve, tmp_path, ref):
    tool = Repository(tmp_path / "tool")
    tool.commit(1)
    refusal = refusal_of(resolve, f"tool @ {tool.url}@{ref}")
    assert (type(refusal), refusal.package) == (uv.GitFailed, "tool")


@pytest.mark.slow
def test_two_urls_conflict_and_blame_a_release_only_if_it_asks_for_one(resolve, tmp_path):
    tool, outer = Repository(tmp_path / "tool"), Repository(tmp_path / "outer")
    old, head = f"tool @ {tool.url}@{tool.commit(1)}", f"tool @ {tool.url}@main"
    tool.commit(2)
    outer.commit(1, requires=[head])
    assert type(refusal_of(resolve, old, head)) is uv.ConflictingUrls
    assert not issubclass(uv.ConflictingUrls, uv.PackageFailed)
    refusal = refusal_of(resolve, old, f"outer @ {outer.url}")
    assert isinstance(refusal, uv.ConflictingUrls)
    assert (isinstance(refusal, uv.PackageFailed), refusal.package) == (True, "outer")


@pytest.mark.parametrize(
    ("status", "cause"),
    [("down", "does not answer"), (503, "does not answer"), (401, "refused the credentials")],
)
def test_a_failing_index_is_the_machines_fault(index, resolve, install, status, cause):
    index.publish("alpha", "1.0")
    if status == "down":
        index.stop()
    index.status = status
    for call in (resolve, install):
        with pytest.raises(MachineError, match=cause):
            call("alpha==1.0")
