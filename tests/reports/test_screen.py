import io
import subprocess
import sys

import pytest

from harness.base.errors import Exit
from harness.base.text import shell
from harness.model import Problem
from harness.reports import terminal
from tests.support.runs import failed, fixed, make_run, missing


@pytest.mark.parametrize("ascii_only", [False, True])
def test_bash_reads_back_the_words_that_were_quoted(ascii_only):
    words = ["a b", "it's", "$(x) `y` !z", "\\xb5", "5 µm'\\", "l1\nl2", "\x1b[2Jab", "", "*"]
    command = shell(words, ascii_only)
    assert command.isprintable()
    assert command.isascii() == ascii_only
    echoed = subprocess.run(["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True)
    assert echoed.stdout.decode().split("\0")[:-1] == words


HOSTILE = "\x1b]0;title\x07\x1b[2J\r\x9b\u202e[bold red]µ\ud800"


@pytest.mark.parametrize("encoding", ["ascii", "utf-8"])
def test_text_from_tests_cannot_drive_the_terminal(encoding, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    text = HOSTILE
    run = make_run(
        failed(f"test_a[{text}]", text, text, text, output=text, notes=(text,)),
        fixed("test_b", text),
        missing("test_c", text),
        problems=(Problem(text, Exit.CODE, text, text),),
        **{"warnings": (text,), "plugin_summary": text, "packages": {"numpy": text}},
    )
    terminal.print_run(run, None)
    shown = stream.buffer.getvalue().decode(encoding)
    assert shown.replace("\n", "").isprintable()
    assert "[bold red]" in shown
