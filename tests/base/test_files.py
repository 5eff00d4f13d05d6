import pytest

from harness.base.errors import InputError
from harness.base.files import read_text, write_all, write_atomic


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
