"""The stages of an existing pipeline. GitLab refuses a job whose stage is not among them."""

from pathlib import Path

import yaml

from harness.base.files import read_text
from harness.ci.gitlab import CI_FILE

DEFAULT = "test"


def stated(root: Path) -> list[str] | None:
    """From the CI file, or else from a local file that it includes; None if neither lists any."""
    main = _keys(root / CI_FILE)
    included = [root / name.lstrip("/") for name in reversed(_scalars(main.get("include")))]
    for keys in [main, *(_keys(path) for path in included if path.suffix in (".yml", ".yaml"))]:
        if "stages" in keys:
            return _scalars(keys["stages"])
    return None


def choose(stages: list[str] | None) -> str:
    """One for tests, or else the first, so that no job waits for a deployment."""
    usable = [stage for stage in stages or () if stage not in (".pre", ".post")]
    if not usable or DEFAULT in usable:
        return DEFAULT
    words = ("test", "check", "verify")
    return next((stage for word in words for stage in usable if word in stage.lower()), usable[0])


def _keys(path: Path) -> dict[str, yaml.Node]:
    """As nodes, since GitLab has tags of its own. A `spec` may come first, as its own document."""
    try:
        nodes = list(yaml.compose_all(read_text(path), yaml.SafeLoader)) if path.is_file() else []
    except (yaml.YAMLError, RecursionError):
        return {}  # GitLab will say so
    mappings = [node for node in nodes if isinstance(node, yaml.MappingNode)]
    return {str(key.value): value for node in mappings for key, value in node.value}


def _scalars(node: yaml.Node | None, depth: int = 3) -> list[str]:
    if isinstance(node, yaml.ScalarNode):
        return [node.value]
    if node is None or not depth or node.tag == "!reference":
        return []
    inner = node.value
    if isinstance(node, yaml.MappingNode):
        inner = [value for key, value in node.value if key.value == "local"]
    return [text for one in inner for text in _scalars(one, depth - 1)]
