import json
import resource
import subprocess
import sys

import pytest

from harness.base.errors import Exit
from harness.model import Verdict
from harness.reports import save
from harness.runs import store
from tests.support.project import REPO
from tests.support.runs import failed, make_run, passed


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


def test_a_checkout_that_cannot_keep_runs_does_not_cost_the_report(home, tmp_path, capsys):
    (home.state_dir() / "runs").write_text("in the way")
    save.save_run(home, make_run(passed("a")), tmp_path / "out")
    assert (tmp_path / "out/report.html").exists()
    assert "history of runs was not updated" in capsys.readouterr().err


def test_an_argument_that_is_not_utf8_does_not_cost_the_report(home):
    save.save_run(home, make_run(failed("a", "\udcff"), pytest_args=("-k", "\udcff")))
    assert store.load_run(home, "last").exit_code == Exit.CODE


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


def test_saving_and_printing_import_nothing_heavy():
    script = """
import sys
from harness.reports import html, junit, save, terminal
print(sorted({"rich", "jinja2", "junitparser", "asyncio", "xml"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
