import pytest

from harness.base.errors import Exit, InputError
from harness.model import Problem
from harness.runs import store
from harness.runs.report_json import ledger_warnings_of, smaller_reports
from tests.support.runs import failed, make_run, passed, write_run


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a report"),
        (b'{"format": 1, "id": "x", "te', "truncated"),
        (b"[]", "Expected `object`"),
        (b"\xff\xff", "not a report"),
        (b"\0" * 100, "not a report"),
        (b"\xff\xfe{", "not a report"),
        (b'{"format": 2}', "has format 2"),
        (b'{"format": 1, "runs": []}', "missing required field"),
        (b'{"format": 1, "x": ' + b"[" * 100_000, "not a report"),
    ],
    ids=range(9),
)
def test_a_damaged_report_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(InputError, match=cause) as raised:
        store.load_run(None, str(tmp_path))
    assert "report.json" in raised.value.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_report_that_a_shell_saved_again_is_read(tmp_path, encoding):
    run = make_run(passed("a[µ]"))
    path = write_run(tmp_path, run) / "report.json"
    path.write_bytes(path.read_bytes().decode().encode(encoding))
    assert store.load_run(None, str(path)) == run


def test_the_ledgers_warnings_in_a_report_of_the_first_release_are_found_by_their_wording():
    from_ledger = (
        "known-broken.yaml:4: this entry expired on 2020-01-01: fix the bug or move the date",
        "known-broken.yaml:9: t.py::test_gone matches no test",
        "known-broken.yaml:12: t.py::test_ad matches no test; did you mean t.py::test_add?",
        "and 3 more: harness broken check",
    )
    run = make_run(warnings=("a worker died", *from_ledger), ledger_warnings=None)
    assert ledger_warnings_of(run) == from_ledger


def test_a_report_that_records_the_ledgers_warnings_is_never_searched_for_their_wording():
    run = make_run(warnings=("-k fft matches no test",), ledger_warnings=())
    assert ledger_warnings_of(run) == ()


def test_a_smaller_report_keeps_the_ledgers_warnings_for_as_long_as_it_keeps_any():
    run = make_run(failed("a"), warnings=("other", "expired"), ledger_warnings=("expired",))
    first, *others = smaller_reports(run, Problem("the disk is full", Exit.MACHINE))
    assert (first.warnings, first.ledger_warnings) == (run.warnings, run.ledger_warnings)
    assert {(other.warnings, other.ledger_warnings) for other in others} == {((), ())}
