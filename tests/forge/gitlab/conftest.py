import pytest


@pytest.fixture
def forge_name():
    return "gitlab"
