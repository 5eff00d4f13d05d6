"""Cuts the operations that the double serves out of GitHub's OpenAPI description.

npm pack @octokit/openapi@24.0.0
python tests/support/github/openapi/cut.py octokit-openapi-24.0.0.tgz
"""

import json
import lzma
import re
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).parent
PROSE = {"description", "summary", "title", "example", "examples", "externalDocs", "tags"}


def without_prose(value, are_names=False):
    """Drop the texts for people. A property or a schema may have the name of one."""
    if isinstance(value, list):
        return list(map(without_prose, value))
    if not isinstance(value, dict):
        return value
    return {
        key: without_prose(one, key == "properties" and not are_names)
        for key, one in value.items()
        if are_names or not (key in PROSE or key.startswith("x-github"))
    }


def cut(description, wanted):
    """Return the wanted operations, with every component that they refer to."""
    paths, components = {}, {}
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            if operation["operationId"] in wanted:
                paths.setdefault(path, {})[method] = without_prose(operation)
    unread = [paths]
    while unread:
        for kind, name in re.findall(r'"#/components/(\w+)/([^"/]+)', json.dumps(unread.pop())):
            if name not in components.setdefault(kind, {}):
                components[kind][name] = without_prose(description["components"][kind][name])
                unread.append(components[kind][name])
    return {"paths": paths, "components": components}


def main(package):
    wanted = re.findall(r'@serves\("([^"]+)"', (HERE.parent / "endpoints.py").read_text())
    with tarfile.open(package) as archive:
        description = json.load(archive.extractfile("package/generated/api.github.com.json"))
        (HERE / "LICENSE").write_bytes(archive.extractfile("package/LICENSE").read())
    text = json.dumps(cut(description, wanted), separators=(",", ":"))
    (HERE / "subset.json.xz").write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    main(*sys.argv[1:])
