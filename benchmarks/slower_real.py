"""Bisect real slowdowns between public releases, and compare with the known answers.

    python benchmarks/slower_real.py [CASE...]

It needs the package index and Python 3.11.
"""

import json
import sys
import tempfile
from pathlib import Path

from bisect_real import answers, bisect, make_project

CASES = Path(__file__).with_name("slower_cases")


def main() -> int:
    rows, wrong = [], 0
    for case in [CASES / name for name in sys.argv[1:]] or sorted(CASES.glob("*/")):
        truth = json.loads((case / "truth.json").read_text())
        with tempfile.TemporaryDirectory() as folder:
            make_project(case, Path(folder))
            found, seconds = bisect(case, Path(folder), "--slower")
        right = answers(found["culprits"]) == answers(truth["culprits"])
        wrong += not right
        steps = ", ".join(one["error"] for one in found["culprits"])
        costs = f"{found['environments']} | {found['trials']} | {seconds:.0f}"
        rows.append(f"| {case.name} | {'right' if right else 'WRONG'} | {steps} | {costs} |")
    print("| Case | Answer | Step | Environments | Processes | Seconds |")
    print("|---|---|---|--:|--:|--:|", *rows, sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
