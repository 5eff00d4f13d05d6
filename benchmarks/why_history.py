"""Plant a bug in Click's real history, before its test was moved, and have it found three ways.

    python benchmarks/why_history.py CLONE

CLONE is a clone of Click. The bug goes into every commit of the main line from one on. Later,
`tests/test_utils.py` was split into a folder. None of those commits has the harness's files.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEAD, COMMITS_BACK, GOOD_BACK = "2c8cd3ac", 37, 64
SOURCE, RIGHT, WRONG = "src/click/utils.py", "    total_length = 0\n", "    total_length = 1\n"
TEST = "tests/test_utils/test_make_default_short_help.py"
HARNESS = [sys.executable, "-m", "harness"]
AUTHOR = {f"GIT_{who}_{what}": "x" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def git(*args: str) -> str:
    return subprocess.run(["git", *args], check=True, capture_output=True, text=True).stdout.strip()


def plant() -> str:
    """Write the main line anew with the bug in it, and return the commit that brings it in."""
    line = git("rev-list", "--first-parent", "--reverse", f"-{COMMITS_BACK}", HEAD).split()
    written = [git("rev-parse", f"{line[0]}^")]
    for commit in line:
        git("checkout", "-qf", commit)
        source = Path(SOURCE)
        assert RIGHT in source.read_text()
        source.write_text(source.read_text().replace(RIGHT, WRONG))
        git("add", SOURCE)
        merged = git("log", "-1", "--format=%P", commit).split()[1:]
        parents = [f"-p{parent}" for parent in (written[-1], *merged)]
        subject = git("log", "-1", "--format=%s", commit)
        written.append(git("commit-tree", git("write-tree"), *parents, "-m", subject))
    git("checkout", "-qf", written[-1])
    return written[1]


def with_harness(command: str, *args: str) -> tuple[set[str], int]:
    subprocess.run([*HARNESS, command, "--out", "../out", *args], stdout=sys.stderr)
    found = json.loads(Path(f"../out/{command}.json").read_text())
    return {one.get("commit") for one in found.get("answers") or found["culprits"]}, found["trials"]


def with_git(good: str) -> tuple[set[str], int]:
    """Bisect as a maintainer would by hand, who selects the test by its name wherever it is."""
    python = next(Path(".harness/envs").glob("*/bin/python"))
    script = f"PYTHONPATH=src {python} -m pytest -q tests/test_utils* -k {Path(TEST).stem}"
    git("bisect", "start", "HEAD", good)
    output = git("bisect", "run", "sh", "-c", script)
    return {git("rev-parse", "refs/bisect/bad")}, output.count("running ")


def main() -> int:
    os.environ.update(AUTHOR)
    with tempfile.TemporaryDirectory() as folder:
        git("clone", "-q", sys.argv[1], f"{folder}/click")
        os.chdir(f"{folder}/click")
        guilty, good = plant(), git("rev-parse", f"HEAD~{GOOD_BACK}")
        assert not git("ls-tree", guilty, TEST), "the test has to be moved after the bug"
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        suite = {"paths": ["tests/test_utils"], "project": "."}
        Path("harness.yaml").write_text(json.dumps({"pythons": [python], "suites": {"cpu": suite}}))
        for command in (["lock"], ["run", TEST]):
            subprocess.run([*HARNESS, *command], capture_output=True)
        ways = {
            "harness why": lambda: with_harness("why"),
            "harness bisect --good": lambda: with_harness("bisect", "--good", good),
            "git bisect run": lambda: with_git(good),
        }
        print("| Command | Answer | Runs | Seconds |\n|---|---|--:|--:|")
        wrong = 0
        for name, way in ways.items():
            began = time.monotonic()
            commits, runs = way()
            wrong += commits != {guilty}
            answer = "right" if commits == {guilty} else "WRONG"
            print(f"| `{name}` | {answer} | {runs} | {time.monotonic() - began:.0f} |")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
