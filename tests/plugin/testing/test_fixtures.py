"""The API as a project's tests meet it, in a real pytest."""

import numpy.random  # noqa: F401 (pytester unloads what a run imports, which NumPy can't survive)
import pytest

pytest_plugins = ["pytester"]

PLUGIN = ["-p", "harness.plugin", "-p", "no:cacheprovider", "--harness-xp=numpy"]
DRAWS = """
    import pytest

    @pytest.mark.xdist_group("one")
    @pytest.mark.parametrize("case", ["a", "b@c"])
    def test_draw(rng, arrays, case, pytestconfig):
        with open(pytestconfig.rootpath / "draws", "a") as file:
            print(case, rng.random(), arrays.random(()), file=file)
"""


@pytest.fixture
def run(pytester):
    def run(*arguments):
        reports = pytester.inline_run(*PLUGIN, *arguments).getreports(
            ["pytest_runtest_logreport", "pytest_collectreport"]
        )
        return {
            report.nodeid.split("::")[-1]: report.longreprtext if report.failed else report.outcome
            for report in reports
            if report.when == "call" or not report.passed
        }

    return run


@pytest.mark.slow
def test_inputs_depend_on_the_id_and_the_seed_alone(pytester, run):
    pytester.makepyfile(test_it=DRAWS)

    def draws(*arguments):
        run(*arguments)
        path = pytester.path / "draws"
        lines = sorted(path.read_text().splitlines())
        path.unlink()
        return lines

    plain = draws()
    assert len(set(" ".join(plain).split())) == 6
    assert draws("-k", "not [a]") == plain[1:]
    assert draws("-n1", "--dist=loadgroup") == plain
    assert not set(draws("--harness-seed=-1")) & set(plain)


def test_a_project_s_own_xp_and_rng_break_nothing(pytester, run):
    pytester.makepyfile("""
        import numpy, pytest

        @pytest.fixture(params=["text", numpy], ids=["text", "numpy"])
        def xp(request): return request.param

        @pytest.fixture
        def rng(): return None

        def test_with(xp, rng, arrays, expect):
            x = arrays.random(3)
            expect.equal(arrays.put(x), x)

        def test_without(arrays, expect):
            expect.equal(arrays.put([1]), [1])
    """)
    assert run() == dict.fromkeys(["test_with[text]", "test_with[numpy]", "test_without"], "passed")


@pytest.mark.slow
def test_a_project_that_uses_none_of_it_gets_no_numpy_fixture_or_filter(
    pytester, monkeypatch, request
):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile("""
        import sys, warnings

        def test_it(request):
            warnings.warn("harmless")
            assert request.fixturenames == ["request"]
            assert not {"numpy", "cupy", "doctest"} & set(sys.modules)
    """)
    pytester.runpytest_subprocess(*PLUGIN).assert_outcomes(passed=1)


@pytest.mark.slow
def test_a_leak_is_charged_to_the_test_that_made_it(pytester, run):
    pytester.makepyfile("""
        import pytest

        pytestmark = pytest.mark.no_leaks
        KEPT = []

        @pytest.fixture
        def held(xp): return xp.ones(5)

        def test_leaks(xp): KEPT.append(xp.ones(100))
        def test_after(xp, held): xp.ones(100)
        def test_swaps(xp): KEPT[:] = [xp.ones(100)]
        def test_cycle(xp): cycle = [xp.ones(9)]; cycle.append(cycle)
        def test_fails(xp): x = xp.ones(9); raise KeyError
    """)
    results = run()
    assert "test_leaks leaks 800 bytes of array memory, in 1 block" in results["test_leaks"]
    assert "test_swaps leaks 800 bytes" in results["test_swaps"]
    assert results["test_after"] == results["test_cycle"] == "passed"
    assert "KeyError" in results["test_fails"]
    assert "leaks" not in results["test_fails"]


PAGE = """\
# Start
```python
x = 1 if __name__ == "__main__" else None
```
```sh
exit 1
```
## Go on, *then*
1. In a list:

   ~~~py title="a.py"
   # not a heading
   x += 1
   ~~~

> ```pycon
> >>> x
> 2\x20
> ```

Underlined
----------
```python
assert x == 3, "wrong"
```
````markdown
```python
raise SystemExit
```
````
```python skip
not Python at all
```
```python
>>> x + 1
4
```
# Tests
```python
import pytest

@pytest.mark.parametrize("n", [1, 2])
def test_ones(xp, expect, n):
    expect.equal(xp.ones(n).sum(), 1.0)
```
```python
x = (
```
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_each_example_of_a_page_is_a_test(pytester, run, encoding, newline):
    (pytester.path / "Page.MD").write_text(PAGE, encoding=encoding, newline=newline)
    results = run("Page.MD")
    assert "Page.MD:24: AssertionError" in results.pop("test_example[underlined]")
    assert "line 35" in results.pop("test_example[underlined.3]")
    assert "line 47" in results.pop("test_example[tests]")
    assert "got 2.0, want 1.0" in results.pop("test_ones[2]")
    assert results == {
        "test_example[start]": "passed",
        "test_example[go-on-then]": "passed",
        "test_example[go-on-then.2]": "passed",
        "test_example[underlined.2]": "skipped",
        "test_ones[1]": "passed",
    }


def test_an_example_sees_those_above_it_whatever_is_selected(pytester, run):
    pytester.makefile(".md", page=PAGE)
    names = ["test_example[go-on-then.2]", "test_example[go-on-then]", "test_example[start]"]
    assert run(*(f"page.md::{name}" for name in names)) == dict.fromkeys(names, "passed")


def test_a_page_runs_only_when_it_is_named_and_no_other_plugin_takes_it(pytester, run):
    pytester.makefile(".md", page=PAGE)
    assert run(".") == {}
    pytester.makeconftest("""
        import pytest

        class Theirs(pytest.Item):
            def runtest(self): pass

        class File(pytest.File):
            def collect(self): yield Theirs.from_parent(self, name="theirs")

        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".md":
                return File.from_parent(parent, path=file_path)
    """)
    assert run("page.md") == {"theirs": "passed"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# Only prose\n", "has no example"),
        (b"# A\ncaf\xe9\n", "page.md:2: not UTF-8"),
        (b"```py\ndef test_a(): pass\n```\n" * 2, "page.md:4: test_a hides a test"),
    ],
)
def test_a_page_that_cannot_run_is_an_error(pytester, run, content, message):
    (pytester.path / "page.md").write_bytes(content)
    assert message in run("page.md")["page.md"]
