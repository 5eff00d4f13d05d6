"""The annotations and the summary of the final job, as GitHub's runner reads them."""

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.ci.github import annotations
from harness.model import Problem
from harness.runs.merge import merge_runs
from tests.ci.github.commands import obeyed
from tests.support.runs import broken, failed, make_run, missing, passed


def failed_at(place, name, **fields):
    result = failed(name, **fields)
    return replace(result, failures=(replace(result.failures[0], place=place),))


def marks(*tests, problems=()):
    run = make_run(*tests, problems=tuple(Problem(one, Exit.CODE, "") for one in problems))
    lines = annotations.commands(merge_runs([run]))
    found = obeyed("\n".join(lines))
    assert [one.name for one in found] == ["error"] * len(lines)
    return found


def test_a_green_run_gets_no_mark():
    assert marks(passed("test_a"), broken("test_b")) == []


def test_a_failure_is_marked_on_its_line_with_its_cause():
    [mark] = marks(failed_at("src/a.py:12", "test_a", message="no inverse", raises="ValueError"))
    assert mark.properties == {
        "file": "src/a.py",
        "line": "12",
        "title": "tests/test_it.py::test_a",
    }
    assert mark.data == "ValueError: no inverse\ntests/test_it.py::test_a"


def test_tests_that_fail_on_one_line_share_a_mark():
    [mark] = marks(*(failed_at("src/a.py:12", f"test_a[{n}]") for n in range(30)))
    assert mark.properties["title"] == "30 tests"


def test_a_failure_without_a_place_is_marked_on_its_file():
    [mark] = marks(failed("test_a"))
    assert mark.properties == {"file": "tests/test_it.py", "title": "tests/test_it.py::test_a"}


def test_a_test_that_did_not_run_is_marked_only_if_no_problem_says_why():
    assert [one.data for one in marks(missing("test_a"), problems=["lost"])] == ["lost"]
    assert [one.properties["file"] for one in marks(missing("test_a"))] == ["tests/test_it.py"]


def test_each_cause_is_marked_before_any_is_marked_twice():
    common = [failed_at(f"a.py:{n}", f"test_a{n}", raises="KeyError") for n in range(1, 20)]
    found = marks(*common, failed_at("b.py:1", "test_b", raises="OSError"))
    assert [one.properties["file"] for one in found] == ["a.py", "b.py", *["a.py"] * 8]


def test_many_problems_leave_room_for_the_lines():
    problems = [f"problem {n}" for n in range(20)]
    assert len(marks(passed("test_a"), problems=problems)) == 10
    found = marks(failed_at("a.py:1", "test_a"), problems=problems)
    assert [one.properties.get("file") for one in found] == [*[None] * 5, "a.py"]


def test_a_tests_text_stays_inside_its_own_part_of_one_command():
    place, name = "a,line=9::%0A.py:3", "tests/test_it.py::test_a[x,file=y::z]"
    problem = "100%0A\n::warning::a\r::warning::b"
    first, second = marks(failed_at(place, name, message=problem), problems=[problem])
    assert first.data == "100%0A\n::warning::a\\x0d::warning::b"
    assert second.properties == {"file": "a,line=9::%0A.py", "line": "3", "title": name}


def test_the_summary_is_added_to_the_file_that_the_runner_names(tmp_path, monkeypatch):
    summary = tmp_path / "summary.md"
    summary.write_text("Before\n")
    merged = merge_runs([make_run(failed("test_größe"))])
    annotations.write_summary(merged)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    annotations.write_summary(merged)
    text = summary.read_text(encoding="utf-8")
    assert text.startswith("Before\n**")
    assert (text.count(r"\(exit 1\)"), "größe" in text) == (1, True)
