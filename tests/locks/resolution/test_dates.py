from dataclasses import replace

import pytest

pytestmark = pytest.mark.slow


def test_a_build_without_an_upload_time_is_as_old_as_its_release(
    project, index, make_index, locked
):
    builds = make_index()
    for version, day in ("2.4.0", "2024-07-01"), ("2.5.0", "2024-10-01"), ("2.6.0", "2025-01-01"):
        index.publish("torch", version, uploaded=day)
    for version in ("2.5.0+cu126", "2.6.0+cu126", "2.7.0+cu126"):
        builds.publish("torch", version, uploaded=None)
    project.configure(requires=["torch"], indexes=[builds.url])
    assert "note" not in locked.lock("--as-of", "2024-11-01")
    assert locked.pins()["torch"] == "2.5.0+cu126"
    assert "note: torch 2.4.0 is from a later index" in locked.lock("--as-of", "2024-08-01")


def test_an_undated_private_package_is_named_and_never_replaced(project, index, make_index, locked):
    private = make_index()
    private.publish("acme", "2.0", uploaded=None)
    index.publish("acme", "0.1")
    index.publish("app", "1.0", requires=["acme"])
    project.configure(requires=["app"], indexes=[private.url])
    assert "note: acme 2.0 may be newer than 2024-01-01" in locked.lock("--as-of", "2024-01-01")
    assert locked.pins()["acme"] == "2.0"


def test_a_date_never_locks_a_pytest_that_cannot_run(project, index, locked):
    index.files = {name: replace(one, uploaded="2024-01-01") for name, one in index.files.items()}
    index.publish("pytest", "4.6.0", uploaded="2019-01-01")
    index.publish("pytest-xdist", "1.29.0", uploaded="2019-01-01")
    index.publish("alpha", "1.0", uploaded="2019-01-01")
    index.publish("alpha", "2.0", uploaded="2020-01-01")
    project.configure(requires=["alpha"])
    assert "since that of 2019-06-01 is too old to run" in locked.lock("--as-of", "2019-06-01")
    assert (locked.pins()["alpha"], locked.pins()["pytest"]) == ("1.0", pytest.__version__)
