import re

import pytest

from tests.init.adopting import UNBUILT, init
from tests.init.drafts import PROJECT


@pytest.mark.parametrize(
    ("files", "is_offered"),
    [
        ({"pyproject.toml": PROJECT + "dependencies = ['a~=1.2']"}, True),
        ({"pyproject.toml": "[tool.poetry.dependencies]\na = '^1.2'"}, True),
        ({"setup.py": "setup(install_requires=['b[x]', \"a>=1; os_name == 'posix'\"])"}, True),
        ({"setup.py": "", "setup.cfg": "[options]\ninstall_requires =\n  a>=1"}, True),
        ({"requirements.txt": "a>=1"}, True),
        ({"pyproject.toml": PROJECT + "dependencies = ['a<2', 'b==1']"}, False),
        ({"pyproject.toml": PROJECT + "[dependency-groups]\ntest = ['pytest>=7']"}, False),
    ],
)
def test_oldest_is_offered_where_the_project_itself_has_floors(drafted, files, is_offered):
    draft = drafted("", files)
    assert ("# oldest:" in draft.text) == is_offered
    assert list(draft.project.config.suites) == ["cpu"]


@pytest.mark.slow
@pytest.mark.usefixtures("bare")
def test_the_offered_suite_locks_the_floors_once_it_is_uncommented(project, index, locked):
    index.publish("beta", "1.0")
    project.write("pyproject.toml", UNBUILT + "dependencies = ['alpha>=1', 'beta']")
    assert "First give a floor to beta," in init(locked)[0]
    project.write("harness.yaml", re.sub(r"(?m)^  # ", "  ", project.read("harness.yaml")))
    locked.lock()
    assert (locked.pins()["alpha"], locked.pins("oldest")["alpha"]) == ("2.0", "1.0")
