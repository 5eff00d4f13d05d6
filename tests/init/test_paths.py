import pytest

from harness.base.errors import InputError
from tests.init.drafts import PROJECT, package, unnamed

TESTS = {"a/test_a.py": "", "b/test_b.py": ""}
#: pytest's files, the strongest first, each with settings that name the folder `a`.
FILES = {
    "pytest.toml": '[pytest]\ntestpaths = ["a"]',
    ".pytest.toml": '[pytest]\ntestpaths = ["a"]',
    "pytest.ini": "[pytest]\ntestpaths = a",
    ".pytest.ini": "[pytest]\ntestpaths = a",
    "pyproject.toml": '[tool.pytest]\ntestpaths = ["a"]',
    "tox.ini": "[pytest]\ntestpaths =\n  a",
    "setup.cfg": "[tool:pytest]\ntestpaths = a",
}


def settings(text):
    return f"{PROJECT}[tool.pytest.ini_options]\n{text}"


@pytest.mark.parametrize("name", FILES)
def test_each_of_pytests_files_hides_the_weaker_ones(drafted, name):
    weaker = list(FILES)[list(FILES).index(name) + 1 :]
    files = {other: FILES[other].replace('"a"', '"b"').replace(" a", " b") for other in weaker}
    assert drafted("", {**TESTS, **files, name: FILES[name]}).suite["paths"] == ["a"]


def test_an_empty_pytest_ini_hides_the_other_files_too(drafted):
    assert drafted(settings("testpaths = ['a']"), {**TESTS, "pytest.ini": ""}).suite["paths"] == [
        "."
    ]


def test_globs_and_files_are_kept_and_an_entry_that_matches_nothing_is_named(drafted):
    files = {"x/y/tests/test_a.py": "", ".venv/tests/test_a.py": "", "README.rst": "", **TESTS}
    draft = drafted(settings("testpaths = ['**/tests', './a/', 'README.rst', 'gone']"), files)
    assert draft.suite["paths"] == ["x/y/tests", "a", "README.rst"]
    assert not unnamed(
        draft, "'**/tests' of testpaths was expanded", "'gone' of testpaths was left"
    )


def test_a_module_becomes_its_path_or_else_stays_a_module(drafted):
    text = settings("addopts = '--pyargs'\ntestpaths = ['mine.sub', 'one', 'lib', 'other', './a']")
    files = {"src/mine/sub/__init__.py": "", "src/one.py": "", "libs/lib/src/lib/__init__.py": ""}
    files["libs/lib/pyproject.toml"] = package("lib")
    draft = drafted(f"{text}\n[tool.uv.workspace]\nmembers = ['libs/*']", files | TESTS)
    assert draft.suite["paths"] == [
        "src/mine/sub",
        "src/one.py",
        "libs/lib/src/lib",
        "other",
        "./a",
    ]
    assert draft.suite["pytest-args"] == ["--pyargs"]


@pytest.mark.parametrize(
    ("text", "files", "expected"),
    [
        ("", ["tests/test_a.py", "mine/a.py"], "tests"),
        ("", ["tests/test_a.py", "scripts/test_b.py"], "."),
        ("", ["tests/test_a.py", "docs/test_guide.txt"], "."),
        ("", ["test_a.py"], "."),
        ("python_files = 'check_*.py'", ["mine/check_a.py"], "."),
        ("norecursedirs = 'old'", ["old/test_a.py"], "."),
        ("testpaths = ['gone']", ["a/test_a.py"], "."),
        ("addopts = '-q'", [], "tests"),
    ],
)
def test_without_testpaths_no_folder_is_lost(drafted, text, files, expected):
    assert drafted(settings(text), dict.fromkeys(files, "")).suite["paths"] == [expected]


def test_testpaths_with_an_open_quote_is_an_error_that_names_the_file(drafted):
    with pytest.raises(InputError, match=r"pytest\.ini: pytest's 'testpaths' can't be read"):
        drafted(PROJECT, {"pytest.ini": "[pytest]\ntestpaths = 'a"})
