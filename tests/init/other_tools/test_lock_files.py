from harness.init.other_tools.lock_files import find_lock_file, read_pins


def test_the_locks_of_poetry_and_pdm_give_versions_and_commits(tmp_path):
    (tmp_path / "poetry.lock").write_text("""package = [
      {name = "A", version = "1", markers = "python_version < '3.12'"},
      {name = "A", version = "2", markers = {test = "python_version >= '3.12'"}},
      {name = "b", version = "1", source = {type = "git", url = "x://b", resolved_reference = "f"}},
      {name = "c", version = "1", git = "x://c", revision = "e"},
    ]""")
    pins = read_pins(find_lock_file(tmp_path), "3.11")
    assert [pins[n].requirement for n in "abc"] == ["a==1", "b @ git+x://b@f", "c @ git+x://c@e"]
