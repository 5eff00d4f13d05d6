"""The environment variables that tox or Hatch sets, of which some are meant for the resolver."""

import re
from pathlib import Path

from harness.config.requirements import holds_credential
from harness.init.other_tools.resolver import from_resolver_variable, is_resolver_variable
from harness.init.other_tools.translate import SuiteSettings, left_out


def from_variable(
    name: str, value: object, where: str, root: Path, root_name: str
) -> SuiteSettings:
    """Translate an environment variable, unless its value needs the tool's substitutions.

    `root_name` is a regex for the tool's name of the project's folder. That becomes `.` in
    PYTHONPATH, since the tests start there, and in the files that a resolver's variable names.
    """
    is_for_resolver = is_resolver_variable(name)
    if isinstance(value, str) and (name == "PYTHONPATH" or is_for_resolver):
        value = re.sub(root_name, ".", value).replace("{/}", "/")
    if is_for_resolver:
        return from_resolver_variable(name, value, where, root)
    is_plain = isinstance(value, str) and value and "{" not in value
    if re.fullmatch(r"\w+", name) and is_plain and not holds_credential(str(value)):
        return SuiteSettings(env=((name, str(value)),))
    return left_out(where, f"the variable {name}", "env")
