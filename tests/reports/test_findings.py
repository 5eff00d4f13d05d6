"""The advice that goes with a group of red tests."""

import pytest

from harness.reports import markdown
from tests.support.runs import failed, make_run


@pytest.mark.parametrize(("module", "is_advised"), [("yaml", True), ("numpy.core", False)])
def test_a_missing_package_is_to_be_required_but_a_missing_part_of_one_is_not(module, is_advised):
    run = make_run(failed("test_a", f"No module named '{module}'", "ModuleNotFoundError"))
    assert ("add it to the suite's 'requires'" in markdown.render([run])) is is_advised
