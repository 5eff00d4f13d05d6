"""Packages whose releases break a test, and projects that are bumped across them."""

import json
import subprocess

from tests.support.index import source_tree


def works(name, ok=True):
    """Return the files of a package whose `OK` is true or false."""
    return {f"{name}/__init__.py": f"OK = {ok}\n"}


def publish(index, name, good=(), bad=(), **how):
    """Publish releases of a package that pass its `check`, and others that fail it."""
    for versions, ok in ((good, True), (bad, False)):
        for version in versions:
            index.publish(name, version, works(name, ok), **how)


def check(name):
    """Return the source of a test that passes while a package works."""
    return f"def test_{name}():\n    import {name}\n    assert {name}.OK"


def write_ends(project, good, bad):
    """Write two files of space-separated pins, and return the flags that name them."""
    for side, pins in (("good", good), ("bad", bad)):
        project.write(f"../{side}.txt", "\n".join(pins.split()))
    return "--good", "../good.txt", "--bad", "../bad.txt"


def call(project, command, *args, code=0, **how):
    """Run `bisect` or `bump`, check its exit code, and return its output and JSON report."""
    out = project.root.parent / "out"
    called = project.harness(command, "--out", out, *args, **how)
    assert called.code == code, called.output
    report = out / f"{command}.json"
    return called.output, json.loads(report.read_text()) if report.exists() else None


def steps(found):
    """Return (package, last good, first bad) for each culprit in `bisect.json`."""
    return [(one["package"], one["last_good"], one["first_bad"]) for one in found["culprits"]]


class Repository:
    """The git history of a package that builds with no index."""

    def __init__(self, folder, name):
        self.folder, self.name, self.url = folder, name, folder.as_uri()
        folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        command = ["git", "-C", self.folder, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, message, ok=True, buildable=True):
        tree = source_tree(self.name, "1.0", works(self.name, ok), buildable=buildable)
        for path, content in tree.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")
