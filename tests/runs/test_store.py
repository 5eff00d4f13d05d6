import json
import resource
import subprocess
import sys

import pytest

from harness.base.errors import Exit, InputError
from harness.model import Verdict
from harness.reports import save
from harness.runs import store
from tests.support.project import REPO
from tests.support.runs import failed, make_run, passed, write_run


def test_a_saved_run_has_three_files_and_reads_back(home):
    run = make_run(passed("test_a"), failed("test_b[µ]"))
    folder = save.save_run(home, run)
    assert folder == home.root / ".harness/runs" / run.id
    assert {path.name for path in folder.iterdir()} == {"report.json", "junit.xml", "report.html"}
    report = json.loads((folder / "report.json").read_text())
    assert (report["format"], report["environment"]["suite"]) == (1, "cpu")
    assert report["tests"][0] == {"id": run.tests[0].id, "outcome": "passed", "verdict": "pass"}
    for ref in (run.id, run.id[-4:], "last", folder, folder / "report.json", folder / "junit.xml"):
        assert store.load_run(home, str(ref)) == run


def test_a_run_saved_elsewhere_is_still_the_last_run(home, tmp_path):
    older, newer = make_run(passed("a")), make_run(failed("a"))
    save.save_run(home, older)
    assert save.save_run(home, newer, tmp_path / "out") == tmp_path / "out"
    assert store.last_run(home) == newer
    assert store.load_run(home, "last~1") == older
    assert list(store.stored_runs(home)) == [newer, older]


def test_a_checkout_that_cannot_keep_runs_does_not_cost_the_report(home, tmp_path, capsys):
    (home.state_dir() / "runs").write_text("in the way")
    save.save_run(home, make_run(passed("a")), tmp_path / "out")
    assert (tmp_path / "out/report.html").exists()
    assert "history of runs was not updated" in capsys.readouterr().err


def test_an_argument_that_is_not_utf8_does_not_cost_the_report(home):
    save.save_run(home, make_run(failed("a", "\udcff"), pytest_args=("-k", "\udcff")))
    assert store.last_run(home).exit_code == Exit.CODE


def test_old_runs_are_trimmed_and_nothing_else(home, monkeypatch):
    monkeypatch.setenv("HARNESS_KEEP_RUNS", "3")
    mine = write_run(home.state_dir() / "runs/baseline", make_run(passed("a")))
    runs = [make_run(passed("a")) for _ in range(5)]
    for run in runs:
        save.save_run(home, run)
    assert list(store.stored_runs(home)) == runs[:1:-1]
    assert mine.exists()
    monkeypatch.setattr(store, "KEEP_BYTES", 1)
    store.trim(home)
    assert list(store.stored_runs(home)) == runs[-1:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a report"),
        (b'{"format": 1, "id": "x", "te', "truncated"),
        (b"[]", "Expected `object`"),
        (b"\xff\xff", "not a report"),
        (b'{"format": 2}', "has format 2"),
        (b'{"format": 1, "runs": []}', "missing required field"),
        (b'{"format": 1, "x": ' + b"[" * 100_000, "not a report"),
    ],
    ids=range(7),
)
def test_a_damaged_report_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(InputError, match=cause) as raised:
        store.load_run(None, str(tmp_path))
    assert "report.json" in raised.value.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_a_shell_saved_again_is_read(tmp_path, encoding):
    run = make_run(passed("a[µ]"))
    path = write_run(tmp_path, run) / "report.json"
    path.write_bytes(path.read_bytes().decode().encode(encoding))
    assert store.load_run(None, str(path)) == run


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
    assert list(store.stored_runs(home)) == [good]
    assert "warning" in capsys.readouterr().err
    with pytest.raises(InputError):
        store.last_run(home)


SAVE = """
import sys
from pathlib import Path
from harness.config import load_project
from harness.base.errors import MachineError
from harness.reports.save import save_run
from tests.support.runs import *
run = make_run(*(passed(f"t{n}") for n in range(200)), failed("bad", output="x" * 100_000))
try:
    save_run(load_project(Path(sys.argv[1])), run, Path(sys.argv[2]))
except MachineError:
    sys.exit(3)
"""


@pytest.mark.parametrize(("room", "tests"), [(50_000, 201), (2000, 1)])
def test_a_full_disk_leaves_the_report_that_fits_and_no_stale_file(home, tmp_path, room, tests):
    out = save.save_run(home, make_run(passed("earlier")), tmp_path / "out")
    done = subprocess.run(
        [sys.executable, "-B", "-c", SAVE, home.root, out],
        cwd=REPO,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 3
    assert [path.name for path in out.iterdir()] == ["report.json"]
    run = store.load_run(None, str(out))
    assert (len(run.tests), run.filtered) == (tests, tests < 201)
    assert run.tests[-1].verdict is Verdict.REGRESSION
    assert run.exit_code == Exit.MACHINE
