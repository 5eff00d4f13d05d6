"""A double of compute-sanitizer. Like it, it runs its target as a child, and hides how that ended.

It checks nothing: a test appends a recorded report to the log through `cupy.report`. With the
variable DOUBLE_REFUSAL, it writes that text to the log, as it would on a GPU that it can't check.
"""

import contextlib
import ctypes
import os
import subprocess
import sys

words, flags = sys.argv[1:], {}
while words[0].startswith("--"):
    flags[words[0]], words = words[1], words[2:]
with open(flags["--log-file"], "w") as log:  # noqa: PTH123
    log.write("========= COMPUTE-SANITIZER\n" + os.environ.get("DOUBLE_REFUSAL", ""))
variables = {"DOUBLE_SANITIZER_LOG": flags["--log-file"], "DOUBLE_TOOL": flags["--tool"]}
ctypes.CDLL(None).prctl(36, 1)  # Adopt orphans, since the real one waits for all descendants.
status = subprocess.call(words, env={**os.environ, **variables})
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
sys.exit(bool(status) and 99)
