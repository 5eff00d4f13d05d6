import pytest

from harness.base.errors import MachineError
from harness.config import load_project
from harness.locks.releases import Release, between, releases
from harness.model import LockId


def listed(project, name="my-pkg"):
    return releases(load_project(project.root), LockId("cpu", "3.12"), name)


@pytest.mark.slow
def test_releases_come_from_every_index_and_folder(project, index, make_index, monkeypatch):
    private = make_index()
    private.protect()
    index.activate(monkeypatch)
    monkeypatch.setenv("PRIVATE", private.url.removeprefix("http://"))
    monkeypatch.setenv("UV_FIND_LINKS", str(project.write("w/my_pkg-3.tar.gz", "").parent))
    project.write("w/my_pkg_extra-4-py3-none-any.whl", "")
    project.configure(indexes=["http://${PRIVATE}"])
    index.publish("My.Pkg", "1.10", yanked=True)
    private.publish("my-pkg", "1.9")
    assert listed(project) == [Release("1.9"), Release("1.10", yanked=True), Release("3")]


def test_an_index_that_refuses_is_named_without_its_secrets(project, index, monkeypatch):
    index.protect()
    index.activate(monkeypatch)
    index.status = 500
    with pytest.raises(MachineError, match="it answers 500") as raised:
        listed(project)
    assert "FAKE" not in raised.value.message


@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        ("1", "4", ["2", "3"]),
        ("4", "1", ["3", "2"]),
        ("1", "4rc2", ["2rc1", "2", "3", "4rc1"]),
        ("1+cpu", "4+cpu", ["2", "3+cpu"]),
        ("3+cpu", "3+cu124", []),
    ],
)
def test_the_releases_between_two_are_of_their_kind(good, bad, expected):
    known = ["1", "2rc1", "2", "3", "3+cpu", "3+cu121", "3+cu124", "4rc1", "4rc2", "4"]
    assert between(known, good, bad) == expected
