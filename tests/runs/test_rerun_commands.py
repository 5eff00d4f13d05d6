from harness.runs.rerun_commands import Reruns
from tests.support.runs import failed, make_run


def test_a_shared_fixture_is_rerun_through_its_scope():
    result = failed("tests/test_it.py::fixture:pool")
    assert Reruns(make_run(result)).alone([result])[-2:] == ["--", "tests/test_it.py"]
