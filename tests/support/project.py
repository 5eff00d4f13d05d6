"""A project on disk, driven through the real `harness` command."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
REPO = Path(__file__).parents[2]
HARNESS = [sys.executable, "-m", "harness"]
HASTY = [sys.executable, "-P", str(Path(__file__).with_name("hasty.py"))]
# The other plugins of this interpreter would slow every start of pytest, or shuffle the tests.
XDIST_ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "xdist.plugin"}


@dataclass
class Called:
    """The result of one `harness` command, and the report that it wrote if it was a run."""

    code: int
    #: The output is stdout, followed by stderr.
    output: str
    stdout: str
    #: This is the `--out` folder, after `Sandbox.run`.
    folder: Path | None = None

    @property
    def report(self):
        assert (self.folder / "report.json").exists(), self.output
        return json.loads((self.folder / "report.json").read_text())

    @property
    def tests(self):
        """Return the results by their ids without the file. No such name may occur twice."""
        results = self.report["tests"]
        by_name = {result["id"].split("::", 1)[-1]: result for result in results}
        assert len(by_name) == len(results)
        return by_name

    @property
    def verdicts(self):
        return {name: result["verdict"] for name, result in self.tests.items()}

    @property
    def outcomes(self):
        return {name: result["outcome"] for name, result in self.tests.items()}


class Sandbox:
    """A project in a temporary folder, which starts with one suite `cpu` and no tests."""

    def __init__(self, root):
        self.root = root
        self.env = {}
        #: Searches confirm their answers with few runs, as `hasty.py` explains.
        self.is_hasty = True
        self._broken = []
        self._runs = 0
        (root / "tests").mkdir(parents=True)
        self.configure()

    def configure(self, pythons=(PYTHON,), suites=None, **cpu):
        """Write `harness.yaml`: the given suites, or one named `cpu` with the given keys."""
        suites = suites or {"cpu": {"paths": ["tests"], **cpu}}
        self.write("harness.yaml", yaml.safe_dump({"pythons": list(pythons), "suites": suites}))

    def write(self, name, text):
        """Write a file of the project with its text dedented, and return its path."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def add_test(self, source, name="test_it.py"):
        """Append to a test file, which starts with the usual imports."""
        path = self.root / "tests" / name
        before = path.read_text() if path.exists() else "import os, sys, time, pytest\n"
        self.write(path, f"{before}\n{textwrap.dedent(source)}\n")

    def add_broken(self, **entry):
        """Add an entry to the ledger."""
        self._broken.append({"reason": "Known.", **entry})
        self.write("known-broken.yaml", yaml.safe_dump(self._broken))

    def environ(self, env=None):
        """Return a command's variables: ours, then `self.env`, then `env`. None unsets one."""
        merged = {**os.environ, **self.env, **(env or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def harness(self, *args, env=None, cwd=None):
        """Run a `harness` command. Whatever the input, it must print no traceback.

        Of the pytest plugins among this interpreter's packages, only xdist is loaded.
        """
        if "--use-installed" in args:
            env = XDIST_ALONE | (env or {})
        is_search = args[:1] in (("why",), ("bisect",), ("bench",), ("bump",)) or "--bench" in args
        done = subprocess.run(
            [*(HASTY if is_search and self.is_hasty else HARNESS), *map(str, args)],
            cwd=cwd or self.root,
            env=self.environ(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return Called(done.returncode, done.stdout + done.stderr, done.stdout)

    def run(self, suite="cpu", *args, locked=False, plugins=(), env=None, cwd=None):
        """Run a suite, in this interpreter's packages unless `locked`.

        Of the pytest plugins among those packages, xdist and the modules in `plugins` are loaded.
        """
        self._runs += 1
        out = self.root.parent / f"{self.root.name}-run{self._runs}"
        flags = [] if locked else ["--use-installed"]
        if plugins:
            env = {"PYTEST_PLUGINS": ",".join(["xdist.plugin", *plugins])} | (env or {})
        called = self.harness("run", suite, "--out", out, *flags, *args, env=env, cwd=cwd)
        called.folder = out
        return called

    def git(self, *args):
        command = ["git", "-C", self.root, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, message="Change"):
        """Commit every file, in a new repository if there is none, and return the commit."""
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")
