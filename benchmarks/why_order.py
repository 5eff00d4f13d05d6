"""Find one polluter among 3,000 tests, with `harness why` and with detect-test-pollution.

    python benchmarks/why_order.py

It needs the package index, for the peer. Both run in one environment, and each run of the victim
is counted by the victim itself.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES, TESTS_IN_FILE = 30, 100
VICTIM = "tests/test_victim.py::test_victim"
#: The polluters of each scenario, by their numbers. The victim fails once all of them have run.
SCENARIOS = {"early": [7], "middle": [1234], "late": [2990], "a pair": [400, 2500]}


def make_project(root: Path, polluters: list[int]) -> None:
    (root / "tests").mkdir(parents=True)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    config = {"pythons": [python], "suites": {"cpu": {"paths": ["tests"]}}}
    (root / "harness.yaml").write_text(json.dumps(config))
    for file in range(FILES):
        numbers = range(file * TESTS_IN_FILE, (file + 1) * TESTS_IN_FILE)
        bodies = {n: f"os.environ['LEFT_{n}'] = '1'" if n in polluters else "pass" for n in numbers}
        tests = "".join(f"def test_{number}(): {body}\n" for number, body in bodies.items())
        (root / f"tests/test_{file:02}.py").write_text(f"import os\n{tests}")
    (root / "tests/test_victim.py").write_text(
        "import os\ndef test_victim():\n    open('../runs', 'a').write('x')\n"
        f"    assert not all(f'LEFT_{{n}}' in os.environ for n in {polluters})\n"
    )


def measured(root: Path, *command: str | Path) -> tuple[str, int, float]:
    """Return a command's output, how often it ran the victim, and its seconds."""
    runs = root.parent / "runs"
    runs.write_text("")
    began = time.monotonic()
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    return done.stdout + done.stderr, len(runs.read_text()), time.monotonic() - began


def main() -> None:
    print("| Polluters | harness why | detect-test-pollution | Ratio of times |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        python = Path(name, "env/bin/python")
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        packages = ("pytest", "detect-test-pollution")
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        harness = [sys.executable, "-m", "harness"]
        for scenario, polluters in SCENARIOS.items():
            root = Path(name, scenario, "project")
            make_project(root, polluters)
            names = [f"tests/test_{n // TESTS_IN_FILE:02}.py::test_{n}" for n in polluters]
            measured(root, *harness, "run", "--use-installed", "--python", python)
            _, runs, ours = measured(root, *harness, "why")
            [answer] = json.loads((root / ".harness/why/why.json").read_text())["answers"]
            right = "right" if answer.get("polluters") == names else "WRONG"
            peer = python.with_name("detect-test-pollution")
            output, their_runs, theirs = measured(
                root, peer, "--failing-test", VICTIM, "--tests", "tests"
            )
            found = "right" if all(f"is: {one}" in output for one in names) else "no answer"
            print(
                f"| {scenario} | {right}, {runs} runs, {ours:.1f} s "
                f"| {found}, {their_runs} runs, {theirs:.1f} s | {ours / theirs:.2f} |"
            )


if __name__ == "__main__":
    main()
