import subprocess

import pytest

from harness.base.text import shell


@pytest.mark.parametrize("ascii_only", [False, True])
def test_bash_reads_back_the_words_that_were_quoted(ascii_only):
    words = ["a b", "it's", "$(x) `y` !z", "\\xb5", "5 µm'\\", "l1\nl2", "\x1b[2Jab", "", "*"]
    command = shell(words, ascii_only)
    assert command.isprintable()
    assert command.isascii() == ascii_only
    echoed = subprocess.run(["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True)
    assert echoed.stdout.decode().split("\0")[:-1] == words
