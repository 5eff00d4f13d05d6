import pytest

from tests.support.cli import cli, home
from tests.support.runs import write_run

__all__ = ["cli", "home"]


@pytest.fixture
def report(cli, tmp_path):
    """Call `harness report` on a folder `artifacts` that holds some runs."""

    def run(runs, *flags):
        for index, one in enumerate(runs):
            write_run(tmp_path / "artifacts" / one.environment.suite / str(index), one)
        return cli("report", "artifacts", *flags)

    return run
