"""Which of a project's own requirements have a floor, which is a lowest release that they allow."""

import re
from collections.abc import Iterator
from contextlib import suppress

from harness.base.errors import InputError
from harness.config import Project
from harness.config.requirements import names_file
from harness.init.other_tools.project_managers import poetry_dependencies
from harness.init.other_tools.translate import as_list, ini_section, optional_text
from harness.locks.pip_files import read_requirements
from harness.locks.pyproject import Metadata, read_metadata
from harness.locks.requirements import name_of, parse_requirement

_IN_SETUP_PY = re.compile(r"""install_requires\s*=\s*[\[(]((?:"[^"]*"|'[^']*'|[^\])"'])*)""")


def declared_floors(project: Project, name: str) -> dict[str, bool]:
    """Say for each package that a suite's projects need whether it has a floor.

    A package that is pinned to one release is absent, since no older one could be tested.
    """
    suite, local = project.suite(name), set()
    texts: list[str] = []
    for spec in suite.projects:
        metadata = read_metadata(project.root / spec.path)
        local.add(metadata.name)
        texts += _dependencies(metadata)
        texts += [text for extra in spec.extras for text in metadata.extras.get(extra, ())]
    if "requirements.txt" in suite.requires_files:
        texts += _lines_of(project, "requirements.txt")
    bounds = [
        text
        for item in suite.constraints
        for text in (_lines_of(project, item) if names_file(item) else [item])
    ]
    required, limits = _operators(texts), _operators(bounds)
    found = {package: given | limits.get(package, set()) for package, given in required.items()}
    return {
        package: bool(given & {">=", ">", "~=", "==*"})
        for package, given in found.items()
        if package not in local and not given & {"==", "===", "@"}
    }


def _dependencies(metadata: Metadata) -> Iterator[str]:
    """Yield what a project requires, as far as that shows without a build."""
    if metadata.dependencies is not None:
        yield from metadata.dependencies
        return
    folder = metadata.folder
    yield from poetry_dependencies(metadata).requires
    yield from ini_section(folder / "setup.cfg", "options").get("install_requires", "").splitlines()
    for listed in _IN_SETUP_PY.findall(optional_text(folder / "setup.py")):
        yield from (text for _, text in re.findall(r"""(["'])(.*?)\1""", listed))
    for file in as_list(
        metadata.table("tool", "setuptools", "dynamic", "dependencies").get("file")
    ):
        with suppress(InputError):
            yield from read_requirements(folder / str(file))


def _lines_of(project: Project, name: str) -> list[str]:
    with suppress(InputError):  # Locking reports the mistake.
        return list(read_requirements(project.root / name))
    return []


def _operators(texts: list[str]) -> dict[str, set[str]]:
    """Return the operators that bound each package. `==*` is `==` with a wildcard, `@` a URL."""
    found: dict[str, set[str]] = {}
    for text in texts:
        with suppress(InputError):
            parsed = parse_requirement(text, "")
            given = {one.operator + ("*" if "*" in one.version else "") for one in parsed.specifier}
            found.setdefault(name_of(parsed), set()).update({"@"} if parsed.url else given)
    return found
