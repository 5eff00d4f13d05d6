import subprocess
import sys

from uv import find_uv_bin

from harness import uv
from harness.base.errors import MachineError
from harness.uv.errors import read_error
from tests.support.index import PYPROJECT

FAILED_BUILD = "error: Failed to build `alpha==1.0`\n  [stderr]\n  "


def test_wording_that_is_not_known_is_no_evidence_against_a_release():
    assert isinstance(read_error("error: Something new happened to `alpha`", 1), MachineError)


def test_a_project_whose_backend_fails_to_say_what_it_needs_is_blamed_and_not_the_machine(project):
    project.write("pyproject.toml", PYPROJECT)  # It has no name, so uv can't say what failed.
    project.write("backend.py", "def get_requires_for_build_wheel(*_, **__): raise ImportError")
    flags = ["--offline", "--no-cache", "--target", "site", "--python", sys.executable]
    command = [find_uv_bin(), "pip", "install", *flags, "."]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert isinstance(read_error(done.stderr, done.returncode), uv.PackageFailed), done.stderr


def test_a_uv_that_was_killed_is_no_evidence_whatever_it_printed():
    assert isinstance(read_error(FAILED_BUILD, -9), MachineError)


def test_a_build_is_blamed_for_its_own_download_but_not_for_a_full_disk():
    assert isinstance(read_error(FAILED_BUILD + "Connection refused", 1), uv.PackageFailed)
    assert isinstance(read_error(FAILED_BUILD + "No space left on device", 1), MachineError)


def test_a_cache_that_uv_may_not_write_is_no_evidence_but_a_builds_own_refusal_is():
    denied = "failed to create directory `/cache/sdists`: Permission denied (os error 13)"
    assert isinstance(read_error(f"error: Failed to build `alpha`\n  {denied}", 1), MachineError)
    assert isinstance(read_error(FAILED_BUILD + denied, 1), uv.PackageFailed)
