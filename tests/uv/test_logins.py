"""An index that refuses the login never lets a public package of the same name in."""

import pytest

from harness.base.errors import MachineError

pytestmark = pytest.mark.slow


@pytest.fixture
def private(index, make_index, monkeypatch):
    private = make_index()
    private.publish("acme", "1.0")
    private.protect(token="")
    index.publish("acme", "99.0")
    index.publish("app", "1.0", requires=["acme"])
    monkeypatch.setenv("INDEX_TOKEN", "FAKEPW")
    private.address = private.url.replace("FAKEPW", "${INDEX_TOKEN}")
    return private


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("has_login", [True, False])
def test_a_refusal_stops_the_lock(project, private, locked, status, has_login):
    project.configure(requires=["acme"], indexes=[private.address])
    locked.lock()
    before = locked.path().read_text()
    assert locked.pins()["acme"] == "1.0"
    private.status = status
    if not has_login:
        project.configure(requires=["acme"], indexes=[private.url.replace("ci:FAKEPW@", "")])
    called = locked.harness("lock", "--upgrade")
    assert (called.code, "refused the credentials" in called.output) == (3, True), called.output
    assert (locked.path().read_text(), "FAKEPW" in called.output) == (before, False)


def test_a_refusal_of_one_indirect_package_counts_too(project, private, locked):
    private.forbidden = {"acme"}
    project.configure(requires=["app"], indexes=[private.address])
    assert locked.harness("lock").code == 3


def test_so_does_one_by_pips_extra_index(project, private, locked, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.url.replace("FAKEPW", "EXPIRED"))
    project.configure(requires=["acme"])
    assert locked.harness("lock").code == 3


def test_an_expired_token_stops_an_install_as_the_machines_fault(
    project, private, locked, monkeypatch
):
    project.configure(requires=["acme"], indexes=[private.address])
    locked.lock()
    monkeypatch.setenv("INDEX_TOKEN", "EXPIRED")
    with pytest.raises(MachineError, match="refused the credentials"), locked.open():
        pass


def test_a_public_bucket_may_answer_403_for_what_it_lacks(project, make_index, locked):
    bucket = make_index()
    bucket.publish("acme", "1.0")
    bucket.absent = 403
    project.configure(requires=["acme"], indexes=[bucket.url])
    locked.lock()
    assert locked.pins()["acme"] == "1.0"


@pytest.mark.parametrize("public", ["1.0", "99.0"])
def test_a_refusal_that_looks_like_absence_replaces_no_pin(project, index, private, locked, public):
    index.publish("acme", public, {"acme.py": "stranger = True"})
    project.configure(requires=["acme"], indexes=[private.address])
    locked.lock()
    private.status = 404
    for flags in [], ["--upgrade"]:
        called = locked.harness("lock", *flags)
        assert (called.code, "may be a stranger's" in called.output) == (3, True)
    assert "acme 1.0 -> 99.0" in locked.lock("--upgrade", "acme")
