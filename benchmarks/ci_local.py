"""Runs this project's committed pipeline under gitlab-ci-local, which needs no server.

    npm install --prefix DIR gitlab-ci-local@4.73.0
    python benchmarks/ci_local.py DIR/node_modules/.bin/gitlab-ci-local 3.12 3.13

It acts out `bors try suite=cpu python=...`: the sharded CPU jobs, then the merge of their reports.
Then it runs the reusable template, and a job whose set-up fails. It needs rsync, and the Pythons
that are named.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness.ci import gitlab, names, trailers

REPO = Path(__file__).parents[1]
TEMPLATE_USER = """\
include:
  - local: templates/suite.yml
    inputs: {{install: ., python: "{python}"}}
"harness:cpu:py{python}":
  rules: [when: on_success]
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("pythons", nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        subprocess.run(["git", "clone", "-q", REPO, clone], check=True)
        local = Local(args.program.absolute(), clone)
        check_pipeline(local, args.pythons)
        check_template(local, args.pythons[0])
        check_exit_file(local, args.pythons[0])


class Local:
    """gitlab-ci-local, at work in a scratch clone of this repository."""

    def __init__(self, program, clone):
        self.program, self.clone = program, clone
        self.git("remote", "set-url", "origin", "http://127.0.0.1:1/group/project.git")

    def git(self, *args):
        who = ["-c", "user.name=Check", "-c", "user.email=check@example.invalid"]
        subprocess.run(["git", "-C", self.clone, *who, *args], check=True)

    def commit(self, branch, scope):
        lines = ["Try", "", *trailers.write(scope)]
        self.git("switch", "-qc", branch)
        self.git("commit", "-qa", "--allow-empty", "-m", "\n".join(lines))
        # gitlab-ci-local makes this variable up, and takes it on one line only.
        self.variables = [
            "--ignore-predefined-vars=CI_COMMIT_MESSAGE",
            "--variable",
            f"CI_COMMIT_MESSAGE={' '.join(lines)}",
        ]

    def call(self, *args, **how):
        flags = ["--shell-isolation", "--no-artifacts-to-source", "--force-shell-executor"]
        flags += ["--variable", "UV_PYTHON_DOWNLOADS=never"]
        command = [self.program, *self.variables, *flags, "--concurrency=1", *args]
        return subprocess.run(command, cwd=self.clone, check=True, text=True, **how).stdout

    def jobs(self):
        listed = json.loads(self.call("--list-json", stdout=subprocess.PIPE))
        return [job["name"] for job in listed if job["when"] != "never"]

    def report(self, folder):
        paths = self.clone.glob(f".gitlab-ci-local/artifacts/*/{folder}/report.json")
        return json.loads(max(paths, key=lambda path: path.stat().st_mtime).read_text())


def check_pipeline(local, pythons):
    """Run a try of the CPU suite, and exit unless only its jobs ran and no test ran twice."""
    local.commit("bors/try/1-1", trailers.Scope(tuple(f"lockfiles/py{v}/cpu.txt" for v in pythons)))
    jobs = [name for name in local.jobs() if name.startswith("harness:")]
    if any("gpu" in name or "bisect" in name for name in jobs):
        sys.exit(f"the rules chose jobs that were not asked for: {jobs}")
    local.call(*jobs)
    tests = local.report("harness-reports/merged")["tests"]
    if len({(test["run"], test["id"]) for test in tests}) != len(tests):
        sys.exit("a test ran twice")
    print(f"{len(jobs)} jobs passed; results by lock: {dict(Counter(t['run'] for t in tests))}")


def check_template(local, python):
    """Run the reusable template, and exit unless the filter of a try reached pytest."""
    (local.clone / ".gitlab-ci.yml").write_text(TEMPLATE_USER.format(python=python))
    local.commit("bors/try/1-2", trailers.Scope(filter="fft"))
    local.call(f"harness:cpu:py{python}")
    run = local.report(f"harness-reports/py{python}/cpu/1")
    if not run["filtered"]:
        sys.exit("the try's filter did not reach pytest")
    print(f"the template's job passed, with {len(run['tests'])} tests")


def check_exit_file(local, python):
    """Run a shard that can't install the harness, and exit unless it uploaded its exit code."""
    jobs = local.clone / gitlab.JOBS_FILE
    jobs.write_text(jobs.read_text().replace("uv tool install", "false"))
    (local.clone / gitlab.CI_FILE).write_text(gitlab.INCLUDE)
    local.commit("bors/try/1-3", trailers.Scope())
    name = f"harness:cpu:py{python}"
    with contextlib.suppress(subprocess.CalledProcessError):
        local.call(name)
    path = f".gitlab-ci-local/artifacts/*/{names.folder_of(f'{name} 2/2')}/{names.EXIT_FILE}"
    if [file.read_text() for file in local.clone.glob(path)] != ["3\n"]:
        sys.exit("the failed job did not upload its exit code")
    print("a job whose set-up failed uploaded the exit code 3")


if __name__ == "__main__":
    main()
