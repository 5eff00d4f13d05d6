import pytest

from harness.ledger.editing.draft import entry_text
from tests.support.ledger import failing, failure, ledger, run, verdicts

F = "tests/a.py::f"


@pytest.mark.parametrize("odd", ["a*b", r"5 \xb5m", "a: b #c", "'\"", "é\x1b\n", "{[,]}", " "])
def test_an_entry_to_paste_keeps_any_id_and_message(odd):
    failed = run(failing(f"{F}[{odd}]", failure(message=f"bad {odd} here")), failing(f"{F}[a+b]"))
    known = ledger(entry_text(failed.tests[:1], f"why {odd}"))
    assert list(verdicts(known, failed).values()) == ["broken", "regression"]
    assert known.entries[0].reason == f"why {odd}"
