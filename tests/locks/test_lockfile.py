import codecs
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.base.errors import InputError
from harness.locks import Pin, make_lock, moves, parse_lock, read_lock
from harness.locks.pins import Declared, Inputs

PINS = "alpha==1.0\r\nbeta==2.0\r\n"
COMMIT = "0123456789abcdef" * 2 + "01234567"


@pytest.mark.parametrize(
    "saved",
    [
        PINS.encode(),
        codecs.BOM_UTF8 + PINS.encode(),
        codecs.BOM_UTF16_LE + PINS.encode("utf-16-le"),
    ],
    ids=["utf-8", "utf-8-bom", "utf-16-bom"],
)
def test_a_lock_has_the_same_pins_however_it_was_saved(tmp_path, saved):
    (tmp_path / "lock.txt").write_bytes(saved)
    lock = read_lock(tmp_path / "lock.txt")
    assert list(lock.pins.values()) == [Pin("alpha", "1.0"), Pin("beta", "2.0")]
    assert moves(parse_lock("alpha==1.0\nbeta==2.0", "plain"), lock) == []


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"alpha==1.0\n\xff\xfe\x80", r"lock.txt:2: byte 0xff"),
        (b"# nothing\n", r"lock.txt holds no pins"),
        (b"a==1\nb>=2\n", r"lock.txt:2: b>=2 is not pinned"),
        (b"a==1.*\n", r"not pinned"),
        (b"a==1\nA==2\n", r"lock.txt:2: a is pinned twice"),
        (b"a==1\n<<<<<<< HEAD\n", r"lock.txt:2: a merge conflict"),
        (b"a==1 \\\n  --hash=md5:00\n", r"lock.txt:1: 'md5:00' is not a SHA-2 hash"),
        (b"-r other.txt\n", r"lock.txt:1: .* is not a requirement"),
        (b"a==1;" + b"(" * 3000, r"lock.txt:1: .* is not a requirement"),
        (b"# format: 2\n# python: 3.12\n# platform: x\na==1\n", r"lock format 2"),
    ],
    ids=range(10),
)
def test_a_file_that_is_no_lock_is_refused_with_its_line(tmp_path, saved, cause):
    (tmp_path / "lock.txt").write_bytes(saved)
    with pytest.raises(InputError, match=cause):
        read_lock(tmp_path / "lock.txt")


def test_the_output_of_other_tools_reads_as_a_lock():
    text = f"""
        --index-url https://index.invalid/simple
        -e .
        Typing_Extensions==4.0  # via x
        numpy[all]==2.2 ; python_version < "3.11"
        numpy==2.5 ; python_version >= "3.11"
        colorama==0.4 ; sys_platform == "win32"
        -e git+https://host.invalid/x@{COMMIT}#egg=ex
    """
    pins = parse_lock(text, "freeze", "3.10").pins
    labels = {name: pin.label for name, pin in pins.items()}
    assert labels == {"typing-extensions": "4.0", "numpy": "2.2", "ex": COMMIT[:12]}


def test_a_local_version_is_a_move_and_keeps_its_suffix():
    good, bad = parse_lock("gamma==3.1+cu121", "good"), parse_lock("gamma==3.1+cu124", "bad")
    (move,) = moves(good, bad)
    assert move.new.requirement == "gamma==3.1+cu124"
    assert moves(parse_lock("gamma==3.1", "a"), parse_lock("Gamma==3.1.0", "b")) == []


names = st.sampled_from(["a", "b-c", "d2"])
pins = st.builds(
    Pin,
    names,
    st.sampled_from(["1", "2.0rc1", "1!3.1+cu124"]),
    hashes=st.sampled_from([(), ("sha256:" + "a" * 64, "sha256:" + "b" * 64)]),
    needs=st.lists(names, max_size=2).map(tuple),
)


@pytest.mark.slow
@given(st.lists(pins, min_size=1, unique_by=lambda pin: pin.name))
def test_a_written_lock_reads_back_the_same(pins):
    inputs = Inputs(
        python="3.14t",
        platform="x86_64-manylinux_2_28",
        requires=("a>=1", "b-c"),
        indexes="f00",
        declared=Declared(("mine",), ("d<2",), ("a file.in", "setup.py"), "ba5"),
        resolution="oldest",
        constraints="c0",
        patch=2,
    )
    lock = make_lock(pins, inputs)
    again = parse_lock(lock.text, "lock")
    assert again == lock
    assert astuple(again.inputs) == astuple(inputs)
    assert [pin.needs for pin in again.pins.values()] == [pin.needs for pin in lock.pins.values()]
