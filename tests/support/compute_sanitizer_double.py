"""A double of compute-sanitizer. Like it, it runs its target as a child, and hides how that ended.

It checks nothing: a test appends a recorded report to the log through `cupy.report`. With the
variable DOUBLE_REFUSAL, it writes that text to the log, as it would on a GPU that it can't check.
"""

import os
import subprocess
import sys

words, flags = sys.argv[1:], {}
while words[0].startswith("--"):
    flags[words[0]], words = words[1], words[2:]
with open(flags["--log-file"], "w") as log:  # noqa: PTH123
    log.write("========= COMPUTE-SANITIZER\n" + os.environ.get("DOUBLE_REFUSAL", ""))
variables = {"DOUBLE_SANITIZER_LOG": flags["--log-file"], "DOUBLE_TOOL": flags["--tool"]}
sys.exit(bool(subprocess.call(words, env={**os.environ, **variables})) and 99)
