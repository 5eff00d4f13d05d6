import click
import pytest

from harness.cli.group import COMMANDS, group


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_an_example(name):
    command = group.get_command(click.Context(group), name)
    for one in [command, *getattr(command, "commands", {}).values()]:
        assert "Example" in one.help


def test_a_misspelt_command_gets_a_suggestion(project):
    called = project.harness("bisekt")
    assert (called.code, "did you mean 'bisect'" in called.output) == (2, True)
