"""`harness bench` as users run it: real wheels, uv, git, pytest and pytest-benchmark."""

import pytest

from tests.support.benchmarks import add_benchmarks, bench, publish_costs, verdicts

pytestmark = pytest.mark.slow


@pytest.fixture
def with_index(project, index):
    project.env.update(index.env)
    index.mirror("pytest-benchmark")


def test_each_benchmark_gets_its_verdict_and_none_drops_out_unnamed(project, index, with_index):
    publish_costs(index, "alpha", 1, 2)
    project.configure(requires=["alpha", "pytest-benchmark"])
    project.write("old.txt", "alpha==1")
    add_benchmarks(
        project,
        slower="cost('alpha')",
        faster="1 / cost('alpha')",
        same="1 + cost('alpha') / 100",
        new_api="{2: 1}[cost('alpha')]",
        broken="{1: 1}[cost('alpha')]",
        skipped="pytest.skip('no more') if cost('alpha') == 2 else 1",
        accepted="cost('alpha')",
        exceeded="cost('alpha') ** 2",
    )
    project.add_test("if cost('alpha') == 1:\n  def test_gone(benchmark): benchmark(spend, 1)")
    project.add_test("import missing", "test_closed.py")
    listed = ["*::test_accepted", "*::test_exceeded", "*::test_same"]
    project.add_broken(test=listed, outcome="slower", ratio=3)
    project.harness("lock")

    output, tests = bench(project, "--against", "old.txt", code=1)

    assert verdicts(tests) == {
        "slower": ("slower", 2),
        "faster": ("faster", 0.5),
        "same": ("same", 1.01),
        "accepted": ("slower", 2),
        "exceeded": ("slower", 4),
        **dict.fromkeys(["new_api", "broken", "skipped", "gone"], ("unsure", None)),
        "tests/test_closed.py": ("unsure", None),
    }
    assert [name for name, one in tests.items() if one["is_broken"]] == ["broken"]
    assert [name for name, one in tests.items() if one["listed"]] == ["accepted"]
    assert tests["new_api"]["reason"] == "on old.txt it fails (KeyError: 1)"
    assert tests["skipped"]["reason"].endswith("cpu.txt it is skipped (no more)")
    assert tests["gone"]["reason"].endswith("cpu.txt it is absent")
    assert tests["exceeded"]["reason"].endswith(":1 lists it, and it is slower than this allows")
    assert tests["same"]["reason"].endswith(":1 lists it, and it is not slower")
    assert "To find the cause: harness bisect --slower --good old.txt --suite cpu" in output
    assert "| `tests/test_it.py::test_slower` | **slower** |" in project.read("../out/bench.md")

    chosen = "-k", "accepted or test_slower", "--threshold", "150%"
    output, tests = bench(project, "--against", "old.txt", *chosen)
    assert (verdicts(tests)["slower"], verdicts(tests)["accepted"]) == (("same", 2),) * 2
    assert (
        "Nothing could be compared" in bench(project, "--against=old.txt", "-k=new_api", code=2)[0]
    )


def test_an_old_commit_gets_todays_benchmarks_and_the_plugin_but_keeps_its_code(
    project, with_index
):
    project.write("src/lib.py", "COST = 1")
    project.write("tests/conftest.py", "import os; os.environ['SIZE'] = '1'")
    project.write("tests/helper.py", "")
    project.configure(env={"PYTHONPATH": "src"})
    project.harness("lock")
    project.commit()
    project.write("src/lib.py", "COST = 3")
    project.write("tests/conftest.py", "import os; os.environ['SIZE'] = '100'")
    project.write("tests/helper.py", "# Edited.")
    project.configure(env={"PYTHONPATH": "src"}, requires=["pytest-benchmark"])
    add_benchmarks(project, lib="cost('lib') * int(os.environ['SIZE'])")
    project.harness("lock")
    before = project.git("status", "--porcelain")

    output, tests = bench(project, "--against", "HEAD", code=1)

    assert verdicts(tests) == {"lib": ("slower", 3)} and tests["lib"]["seconds"] == pytest.approx(
        100
    )
    assert "the working tree against HEAD" in output
    assert "count as part of the change: tests/helper.py." in output
    assert project.git("status", "--porcelain") == before


def test_an_old_side_gets_new_files_and_packages_only_if_it_needs_them(project, index, with_index):
    publish_costs(index, "alpha", 3)
    project.configure(requires=["pytest-benchmark"])
    project.harness("lock")
    project.commit()
    project.configure(requires=["alpha", "pytest-benchmark"])
    project.write("tests/added.py", "COST = 2")
    optional = "cost({0!r}) if __import__('importlib.util').util.find_spec({0!r}) else 1".format
    add_benchmarks(
        project, package=optional("alpha"), module=optional("added"), needs="cost('added')"
    )
    project.harness("lock")

    output, tests = bench(project, "--against", "HEAD", "-k", "not needs", code=1)
    assert verdicts(tests) == {"package": ("slower", 3), "module": ("slower", 2)}
    assert "was given" not in output

    output, tests = bench(project, "--against", "HEAD", "-k", "not module", code=1)
    assert verdicts(tests) == {"package": ("slower", 3), "needs": ("same", 1)}
    assert "To run the benchmarks, HEAD was given these new files: tests/added.py." in output


def test_commits_that_would_both_time_one_installed_copy_are_refused(project):
    add_benchmarks(project, a=1)
    project.commit()
    project.write("src/lib.py", "")
    project.write("../site/lib-1.dist-info/METADATA", "Name: lib\nVersion: 1\n")
    project.write(
        "../site/lib-1.dist-info/direct_url.json", f'{{"url": "{project.root.as_uri()}"}}'
    )
    project.env["PYTHONPATH"] = project.root.parent / "site"
    output, _ = bench(project, "--against", "HEAD", "--use-installed", code=2)
    assert "both sides would time the installed lib, and not their own code" in output


def test_the_sides_take_turns_in_fresh_processes_and_in_random_order(project):
    project.is_hasty = False
    project.configure(env={"LOG": str(project.root.parent / "log")})
    project.write("tests/lib.py", "COST = 1")
    entry = "print(cost('lib'), os.getpid(), hash('a'), file=open(os.environ['LOG'], 'a')) or 1"
    add_benchmarks(project, a=entry)
    project.commit()
    project.write("tests/lib.py", "COST = 2")

    _, tests = bench(project, "--against", "HEAD", "--use-installed")

    assert (tests["a"]["verdict"], tests["a"]["turns"]) == ("same", 7)
    sides, pids, hashes = zip(*map(str.split, project.read("../log").splitlines()[2:]), strict=True)
    assert len(set(pids)) == 14
    assert set(zip(sides[::2], sides[1::2], strict=True)) <= {("1", "2"), ("2", "1")}
    assert hashes[::2] == hashes[1::2] and len(set(hashes)) == 7


def test_a_suite_without_benchmarks_is_an_error_and_leaves_no_old_result(project):
    project.add_test("def test_a(): pass")
    project.commit()
    project.write(
        "../out/bench.json",
        '{"suite": "cpu", "python": "3", "against": "", "candidate": "", "threshold": 10,'
        ' "trials": 0, "tests": []}',
    )
    output, tests = bench(project, "--against", "HEAD", "--use-installed", code=2)
    assert "error: the suite 'cpu' has no benchmark" in output and tests is None
