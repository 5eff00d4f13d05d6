import codecs
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from harness.ledger import Entry, When, load_ledger
from harness.ledger.editing.file import Changes, open_ledger
from tests.support.ledger import after, ledger

NEW = Entry("new.py", "New.")
TEXT = """\
# Häder 🙂

- test: a.py   # first
  reason: >
    Folded
    text.

# Section
- reason: 'Quoted'
  test:
    - b.py  # kept
    # about c
    - c.py
    - d.py
  when:
    suite: gpu  # only there
  # under the entry

- {test: [e.py, f.py, g.py], reason: Flow}  # last
# Foot
"""


def change(text, index, **fields):
    def plan(known):
        return Changes({index: (replace(known.entries[index], **fields),) if fields else ()})

    return after(text, plan)


def test_removing_an_entry_leaves_every_other_line():
    lines = TEXT.splitlines(keepends=True)
    assert change(TEXT, 0) == "".join(lines[:2] + lines[7:])
    assert change(TEXT, 1) == "".join(lines[:8] + lines[17:])
    assert change(TEXT, 2) == "".join(lines[:17] + lines[19:])


@pytest.mark.parametrize(
    ("index", "fields", "old", "new"),
    [
        (0, {"test": "a.py::f"}, "a.py ", "a.py::f "),
        (0, {"test": ("x", "y")}, "test: a.py", "test:\n    - x\n    - y"),
        (0, {"when": When(python="3.10")}, "text.\n", 'text.\n  when: {python: "3.10"}\n'),
        (1, {"test": ("b.py", "c.py")}, "    - d.py\n", ""),
        (1, {"test": ("b.py", "*::f", "d.py")}, "- c.py", '- "*::f"'),
        (1, {"when": When(suite="gpu", cuda="12")}, "there\n", 'there\n    cuda: "12"\n'),
        (2, {"test": ("f.py",)}, "e.py, f.py, g.py", "f.py"),
        (2, {"test": ("e.py", "f[1]", "g.py")}, "f.py", '"f[1]"'),
        (2, {"when": When(suite="gpu")}, "Flow", "Flow, when: {suite: gpu}"),
    ],
)
def test_narrowing_an_entry_touches_only_what_changes(index, fields, old, new):
    assert change(TEXT, index, **fields) == TEXT.replace(old, new)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "[]  # none yet\n",
        "---\n",
        "~\n",
        "---\n- test: a.py\n  reason: x\n...\n",
        "  - test: a.py\n    reason: |\n      x",
        "-\n  test: a.py\n  reason: x\n-   test:\n    - b.py\n    reason: y\n",
        '[\n  {"test": "a.py", "reason": "x"},\n  {"test": ["b.py"], "reason": "y"}\n]\n',
        "- &base {test: a.py, reason: x}\n- <<: *base\n  test: b.py\n",
        "- test: a.py\n  reason: &why x\n  when: &gpu\n    suite: gpu\n"
        "- test: b.py  # stays\n  reason: *why\n  when: *gpu\n",
        TEXT,
    ],
)
def test_every_layout_can_be_added_to_narrowed_and_emptied(text):
    entries = ledger(text).entries
    text = "# top\n" + text
    longer = after(text, lambda _: Changes(added=(NEW,)))
    assert [entry.test for entry in ledger(longer).entries] == [
        *(e.test for e in entries),
        NEW.test,
    ]
    assert all(line.partition("#")[2] in longer for line in text.splitlines())
    for index in range(len(entries)):
        when = When(suite="gpu", python="!=3.12")
        narrowed = ledger(change(text, index, test=("x", "y"), when=when)).entries
        assert [one.when == when for one in narrowed] == [n == index for n in range(len(entries))]
        assert len(ledger(change(text, index)).entries) == len(entries) - 1
    emptied = after(text, lambda _: Changes(dict.fromkeys(range(len(entries)), ())))
    assert not ledger(emptied).entries
    assert emptied.startswith("# top")


def test_an_alias_is_spelt_out_when_its_anchor_goes():
    text = """\
        - test: a.py
          reason: &why Shared.
        - test: b.py  # stays
          reason: *why
        """
    assert change(text, 0) == textwrap.dedent("- test: b.py  # stays\n  reason: Shared.\n")


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_the_file_is_saved_the_way_it_was(tmp_path, mark, encoding):
    path = tmp_path / "ledger.yaml"
    path.write_bytes(saved := mark + TEXT.replace("\n", "\r\n").encode(encoding))
    with open_ledger(path) as file:
        assert "+- test: new.py\n" in file.apply(Changes(added=(NEW,)), dry_run=True)
        assert path.read_bytes() == saved
        file.apply(Changes(added=(NEW,)))
    assert path.read_bytes() == saved + "\r\n- test: new.py\r\n  reason: New.\r\n".encode(encoding)


def test_edits_at_the_same_time_are_all_kept(tmp_path):
    def add(number):
        with open_ledger(tmp_path / "ledger.yaml") as file:
            file.apply(Changes(added=(Entry(f"t{number}.py", "New."),)))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(16)))
    assert len(load_ledger(tmp_path / "ledger.yaml").entries) == 16
