"""Bisect real regressions between public releases, and compare with the known answers.

    python benchmarks/bisect_real.py [CASE...]

It fails if an answer is wrong, or if a lone culprit takes more environments than the bound or over
12 runs more than that. It needs the package index and Python 3.11.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.model import test_ids

CASES = Path(__file__).with_name("bisect_cases")
# Only the package index is contacted: git would ask each culprit's repository for its tags.
OFFLINE_GIT = {"GIT_ALLOW_PROTOCOL": "file"}


def make_project(case: Path, root: Path) -> None:
    python = json.loads((case / "truth.json").read_text())["python"]
    suite = {"paths": ["tests"], "requires": (case / "requirements.in").read_text().split()}
    (root / "tests").mkdir(parents=True)
    (root / "harness.yaml").write_text(json.dumps({"pythons": [python], "suites": {"cpu": suite}}))
    shutil.copy(case / "test_case.py", root / "tests")


def bisect_arguments(case: Path, root: Path) -> list[str]:
    ends = ["--good", str(case / "good.txt"), "--bad", str(case / "bad.txt")]
    return ["bisect", *ends, "--out", str(root / "out")]


def bisect(case: Path, root: Path, *flags: str) -> tuple[dict, float]:
    """Bisect a case, and return its `bisect.json` and the seconds that it took."""
    began = time.monotonic()
    command = [sys.executable, "-m", "harness", *bisect_arguments(case, root), *flags]
    subprocess.run(command, cwd=root, env=os.environ | OFFLINE_GIT, stdout=sys.stderr)
    return json.loads((root / "out/bisect.json").read_text()), time.monotonic() - began


def answers(culprits: list[dict]) -> list[tuple]:
    """Return what is compared of some culprits, with each test by its bare name."""

    def bare(test: str) -> str:
        return Path(test).stem if test_ids.is_path(test) else test_ids.names_of(test)[-1]

    keys = ("package", "last_good", "first_bad", "untestable")
    return sorted((*map(one.get, keys), sorted(map(bare, one["tests"]))) for one in culprits)


def main() -> int:
    rows, wrong = [], 0
    for case in [CASES / name for name in sys.argv[1:]] or sorted(CASES.glob("*/")):
        truth = json.loads((case / "truth.json").read_text())
        with tempfile.TemporaryDirectory() as folder:
            make_project(case, Path(folder))
            found, seconds = bisect(case, Path(folder))
        right = answers(found["culprits"]) == answers(truth["culprits"])
        bound = None
        if len(truth["culprits"]) == 1:
            sizes = truth["changed"], truth["culprits"][0]["releases"]
            bound = sum(math.ceil(math.log2(size)) for size in sizes) + 6
        limit = bound or math.inf
        wrong += not right or found["environments"] > limit or found["trials"] > limit + 12
        cells = (
            case.name,
            "right" if right else "WRONG",
            found["environments"],
            bound or "",
            found["trials"],
            f"{seconds:.0f}",
        )
        rows.append(f"| {' | '.join(map(str, cells))} |")
    print("| Case | Answer | Environments | Bound | Runs | Seconds |")
    print("|---|---|--:|--:|--:|--:|", *rows, sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
