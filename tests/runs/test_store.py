import pytest

from harness.base.errors import InputError
from harness.reports import save
from harness.reports.screen import warn
from harness.runs import store
from tests.support.runs import failed, make_run, passed, write_run


def test_a_run_saved_elsewhere_is_still_the_last_run(home, tmp_path):
    older, newer = make_run(passed("a")), make_run(failed("a"))
    save.save_run(home, older)
    assert save.save_run(home, newer, tmp_path / "out") == tmp_path / "out"
    assert store.load_run(home, "last") == newer
    assert store.load_run(home, "last~1") == older
    assert list(store.stored_runs(home, warn)) == [newer, older]


def test_old_runs_are_trimmed_and_nothing_else(home, monkeypatch):
    monkeypatch.setenv("HARNESS_KEEP_RUNS", "3")
    mine = write_run(home.state_dir() / "runs/baseline", make_run(passed("a")))
    runs = [make_run(passed("a")) for _ in range(5)]
    for run in runs:
        save.save_run(home, run)
    assert list(store.stored_runs(home, warn)) == runs[:1:-1]
    assert mine.exists()
    monkeypatch.setattr(store, "KEEP_BYTES", 1)
    store.trim(home)
    assert list(store.stored_runs(home, warn)) == runs[-1:]


@pytest.mark.parametrize("ref", ["", "nope", "../nope", "x" * 5000, "last~9", "2026"], ids=range(6))
def test_a_name_that_is_not_one_run_is_refused(home, ref):
    for _ in range(2):
        save.save_run(home, make_run(passed("a")))
    with pytest.raises(InputError, match=r"there is no run|could be any of"):
        store.load_run(home, ref)


def test_history_passes_over_a_damaged_run_but_last_does_not(home, capsys):
    good = make_run(passed("a"))
    save.save_run(home, good)
    (save.save_run(home, make_run(failed("a"))) / "report.json").write_text("{")
    assert list(store.stored_runs(home, warn)) == [good]
    assert "warning" in capsys.readouterr().err
    with pytest.raises(InputError):
        store.load_run(home, "last")
