import pytest

from harness.base.errors import InputError
from harness.base.files import decode, read_text, write_all, write_atomic


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_text_is_saved_in_the_form_that_it_was_read_in(encoding, mark, newline):
    saved = decode(f"{mark}a: é{newline}".encode(encoding), "file")
    assert saved.text == "a: é\n"
    assert saved.encode("b: ü\n") == f"{mark}b: ü{newline}".encode(encoding)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\ncaf\xe9\n", "file:2: byte 0xe9 is not valid UTF-8"),
        ("a\n".encode("utf-8-sig") + b"\xe9\n", "file:2: byte 0xe9 is not valid UTF-8"),
        ("\ufeffa\nb\n".encode("utf-16-be") + b"c", "file:3: byte 0x63 is not valid UTF-16-BE"),
        (b"a\nb\0\n", "file:2: a NUL byte, so this is not a text file"),
        (bytes(4096), "file:1: a NUL byte, so this is not a text file"),
    ],
    ids=["latin-1", "after-a-mark", "cut-short", "nul", "zeroed"],
)
def test_what_is_no_text_is_refused_with_its_line_and_cause(data, message):
    with pytest.raises(InputError) as caught:
        decode(data, "file")
    assert (caught.value.message, caught.value.fix) == (message, "save the file as UTF-8")


def test_no_file_is_replaced_unless_all_can_be(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError):
        write_all({tmp_path / "a": "new", tmp_path / "a" / "under-a-file": "new"})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_a_rewritten_file_keeps_its_mode_and_its_link(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_atomic(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_file_over_the_limit_is_refused(tmp_path):
    (tmp_path / "big").write_bytes(b"x" * (2**20 + 1))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_text(tmp_path / "big", 2**20)
