import io
import sys

import pytest

from harness.base.errors import Exit
from harness.model import Problem
from harness.reports import terminal
from tests.support.runs import failed, fixed, make_run, missing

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
