import pytest

from harness.base.errors import InputError
from harness.ledger import Ledger, load_ledger
from tests.support.ledger import ledger


def test_an_absent_file_is_an_empty_ledger(tmp_path):
    assert load_ledger(tmp_path / "none.yaml").entries == Ledger().entries == ()


@pytest.mark.parametrize(
    ("line", "message", "fix"),
    [
        ("raise: KeyError", "unknown key 'raise'", "'raises'"),
        ("outcome: passed", "can't be 'passed'", ""),
        ("outcome: []", "'outcome' is empty", ""),
        ("raises: KeyError, OSError", "not an exception's name", "list"),
        ("match: '('", "not a valid regex", "literally"),
        ("match: ''", "'match' is empty", ""),
        ("expires: 01/02/2027", "year-month-day", "2027-06-01"),
        ("when: {python: '=>3.11'}", "not a version or a bound", ">=3.11"),
        ("when: {pyton: 3.11}", "unknown key 'pyton'", "'python'"),
        ("when: {suite: []}", "'suite' is empty", ""),
        ("when: {platform: linx}", "no platform", "'linux'"),
        ("when: {packages: {numpy<2: x}}", "not a package's name", "numpy"),
    ],
)
def test_a_mistake_is_told_with_its_line_and_a_remedy(line, message, fix):
    with pytest.raises(InputError, match=f"^known-broken.yaml:3: .*{message}") as raised:
        ledger(f"- test: a.py\n  reason: x\n  {line}\n")
    assert fix in raised.value.fix
