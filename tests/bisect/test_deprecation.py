"""The advice names a line of the project only if that line is what a deprecation is about."""

import pytest

from harness.bisect.deprecation import deprecated_line
from tests.support import supervised

PACKAGES = "env/lib/site-packages"


@pytest.mark.slow
def test_only_a_deprecation_that_the_project_triggers_names_its_line(project):
    dep = """
        import warnings
        class Gone(FutureWarning): pass
        def old(): warnings.warn("old", DeprecationWarning, stacklevel=2)
        def careless(): warnings.warn("old", PendingDeprecationWarning)
        def _warn(): warnings.warn("old", Gone, stacklevel=3)
        def through_helper(): _warn()
        def uses_own_old(): old()
        def noisy(): warnings.warn("slow", RuntimeWarning, stacklevel=2)
    """
    project.write(f"{PACKAGES}/dep.py", dep)
    project.write(f"{PACKAGES}/other.py", "import dep\ndef work(): dep.old()\n")
    project.write("mine.py", "import dep\ndef work(): dep.old()\n")
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    project.write("tests/conftest.py", f"import sys; sys.path.append('{PACKAGES}')")
    tests = """\
        import dep, mine, other
        def test_source(): mine.work()
        def test_careless(): dep.careless()
        def test_helper(): dep.through_helper()
        def test_between_dependencies(): other.work()
        def test_inside_dependency(): dep.uses_own_old()
        def test_other_warning(): dep.noisy()
        def test_assertion(): assert not dep
    """
    project.write("tests/test_it.py", tests)
    results = supervised.run(project).tests
    advice = {one.id.partition("::")[2]: deprecated_line(one, "dep") for one in results}
    assert all(result.failures for result in results)
    assert {name: text.split()[0] for name, text in advice.items() if text} == {
        "test_source": "mine.py:2",
        "test_careless": "tests/test_it.py:3",
        "test_helper": "tests/test_it.py:4",
    }
    assert advice["test_source"] == (
        "mine.py:2 uses something that dep has deprecated, so change that line as the warning says."
    )
