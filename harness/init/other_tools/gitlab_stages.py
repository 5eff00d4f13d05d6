"""The stages of an existing pipeline. GitLab refuses a job whose stage is not among them."""

from pathlib import Path

import yaml

from harness.ci.gitlab import CI_FILE
from harness.init.other_tools.translate import optional_text

DEFAULT_STAGE = "test"
#: The stages that every pipeline has, whether it lists them or not.
BUILT_IN_STAGES = (".pre", ".post")


def read_stages(root: Path) -> list[str] | None:
    """Return the stages of the CI file, or else of a local file that it includes, or else None."""
    main = _top_level_keys(root / CI_FILE)
    included = [root / name.lstrip("/") for name in reversed(_scalars(main.get("include")))]
    for keys in [
        main,
        *(_top_level_keys(path) for path in included if path.suffix in (".yml", ".yaml")),
    ]:
        if "stages" in keys:
            return _scalars(keys["stages"])
    return None


def choose_stage(stages: list[str] | None) -> str:
    """Return a stage for tests, or else the first one, so that no job waits for a deployment."""
    usable = [stage for stage in stages or () if stage not in BUILT_IN_STAGES]
    if not usable or DEFAULT_STAGE in usable:
        return DEFAULT_STAGE
    words = ("test", "check", "verify")
    return next((stage for word in words for stage in usable if word in stage.lower()), usable[0])


def _top_level_keys(path: Path) -> dict[str, yaml.Node]:
    """Return the keys of a CI file, with their values as YAML nodes.

    The values stay nodes since GitLab has tags of its own. All documents are read, since a `spec`
    may come first as a document of its own.
    """
    try:
        nodes = list(yaml.compose_all(optional_text(path), yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError):
        return {}  # GitLab will report the mistake.
    mappings = [node for node in nodes if isinstance(node, yaml.MappingNode)]
    return {str(key.value): value for node in mappings for key, value in node.value}


def _scalars(node: yaml.Node | None, depth: int = 3) -> list[str]:
    """Return the texts in a node and in its lists. Of a mapping, only the key `local` counts."""
    if isinstance(node, yaml.ScalarNode):
        return [node.value]
    if node is None or not depth or node.tag == "!reference":
        return []
    inner = node.value
    if isinstance(node, yaml.MappingNode):
        inner = [value for key, value in node.value if key.value == "local"]
    return [text for one in inner for text in _scalars(one, depth - 1)]
