import pytest

from harness.base.errors import InputError
from harness.locks.pip_files import Kind, read_lines

WHEEL = "https://host.invalid/a/beta-1.0-py3-none-any.whl"


@pytest.fixture
def read(tmp_path, monkeypatch):
    (tmp_path / "more file.txt").write_text("alpha")
    (tmp_path / "more.txt").write_text("alpha")
    monkeypatch.setenv("HERE", ".")
    monkeypatch.setenv("VERSION", "1.0")
    monkeypatch.setenv("API_TOKEN", "FAKE-0123456789abcdef")

    def read(text):
        (tmp_path / "r.txt").write_text(text)
        return list(read_lines(tmp_path / "r.txt"))

    return read


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("-rmore.txt", Kind.REQUIREMENT, "alpha"),
        ("-r\tmore.txt", Kind.REQUIREMENT, "alpha"),
        ("--requirement=more.txt", Kind.REQUIREMENT, "alpha"),
        ("--requirem 'more file.txt'", Kind.REQUIREMENT, "alpha"),
        ("-r ${HERE}/more.txt  # why", Kind.REQUIREMENT, "alpha"),
        ("-cmore.txt", Kind.CONSTRAINT, "alpha"),
        ("--constraint more.txt", Kind.CONSTRAINT, "alpha"),
        ("beta==${VERSION}", Kind.REQUIREMENT, "beta==1.0"),
        ("beta==1 \\\n  --hash=sha256:00 --hash sha256:11", Kind.REQUIREMENT, "beta==1"),
        ("beta; os_name == 'posix' --hash=sha256:00", Kind.REQUIREMENT, "beta; os_name == 'posix'"),
        (WHEEL, Kind.REQUIREMENT, f"beta @ {WHEEL}"),
        ("-e git+https://h.invalid/b#egg=b", Kind.REQUIREMENT, "git+https://h.invalid/b#egg=b"),
        ("-e .[test]", Kind.FOLDER, "."),
        ("--editable=./packages/a/", Kind.FOLDER, "packages/a"),
        ("-e member", Kind.FOLDER, "member"),
        ("../sibling", Kind.FOLDER, "../sibling"),
    ],
)
def test_a_line_is_read_as_pip_reads_it(read, text, kind, expected):
    assert [(line.kind, line.text) for line in read(text)] == [(kind, expected)]


@pytest.mark.parametrize(
    "text",
    ["--extra-index-url https://u:FAKE@h.invalid", "-i ${UNSET}", "--pre", "beta -C a=b", "-f x"],
)
def test_an_option_that_a_lock_cannot_honour_is_named_without_its_value(read, text):
    unused = read(text)[-1]
    assert (unused.kind, unused.where[-7:]) == (Kind.UNUSED, "r.txt:1")
    assert " is not used: " in unused.text
    assert "FAKE" not in unused.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("--nonsense", "no such option"),
        ("-r", "requires 1 argument"),
        ("-r 'more.txt", "No closing quotation"),
        ("-r more.txt beta", "follows an option"),
        ("-c absent.txt", "absent.txt does not exist"),
        ("-r https://host.invalid/r.txt", "from the network"),
        ("beta==${UNSET}", "UNSET is not set"),
        ("b @ https://h.invalid/${API_TOKEN}/b.zip", "holds a secret"),
        ("git+https://host.invalid/repo", "does not say which package"),
        ("./dist/beta-1.0-py3-none-any.whl", "a local path"),
    ],
)
def test_a_line_that_cannot_be_used_is_refused_with_its_place(read, text, cause):
    with pytest.raises(InputError, match=f"r.txt:2: .*{cause}") as raised:
        read(f"alpha\n{text}")
    assert raised.value.fix


@pytest.mark.slow
def test_locking_names_each_line_that_it_does_not_use(project, locked):
    project.write("r.txt", "--pre\n-e . --config-settings editable_mode=strict")
    project.configure(**{"requires-files": ["r.txt"]})
    notes = [line.split(": ")[1:3] for line in locked.lock().splitlines()[1:]]
    assert notes == [
        ["r.txt:1", "--pre is not used"],
        ["r.txt:2", "the project is not installed"],
        ["r.txt:2", "--config-settings is not used"],
    ]
