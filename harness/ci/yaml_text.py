"""Writes YAML as people do: with indented lists, scripts as blocks, and no anchors."""

from typing import Any

import yaml

from harness.config import CONFIG_NAME

#: The first line of each generated file. A file without it is the user's own.
HEADER = f"# Written by `harness ci` from {CONFIG_NAME}. Edit that, and run it again.\n"

Yaml = dict[str, Any]


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _represent_text)


def dump(mapping: Yaml) -> str:
    """Return the text of a mapping, with its keys in their order."""
    return yaml.dump(mapping, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)
