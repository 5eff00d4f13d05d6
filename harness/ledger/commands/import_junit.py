"""The failures in a JUnit XML file, as entries."""

import os
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from harness.base.errors import InputError
from harness.base.files import decode
from harness.ledger.causes import headline, signature
from harness.ledger.entry import Entry, Expected
from harness.ledger.pattern import literal
from harness.model import Failure, Outcome

_EXCEPTION = re.compile(r"(?:\w+\.)*([A-Z]\w*)(?::\s|$)")
_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)


def read_junit(data: bytes, name: str, root: Path, reason: str | None) -> list[Entry]:
    """One entry for each cause. Tools word messages differently, so none has a `match`."""
    causes: dict[object, tuple[Failure, list[str]]] = {}
    paths: dict[str, dict[str, str]] = defaultdict(dict)
    document = _parse(data, name)
    for suite in document.iter("testsuite"):
        # The harness's own files start each classname with the name of the run's lock.
        prefix = f"{suite.get('name')}." if document.get("name") == "harness" else ""
        for case in suite.findall("testcase"):
            for element in (*case.findall("failure"), *case.findall("error")):
                if element.get("type") not in ("problem", "fixed", "missing"):
                    failure = _failure(element)
                    test = _test_id(case, prefix, root, paths[prefix])
                    causes.setdefault(signature(failure), (failure, []))[1].append(literal(test))
    return [
        Entry(
            tuple(filter(None, tests)),
            reason or headline(failure.message) or f"Imported from {Path(name).name}.",
            outcome=None if failure.outcome is Outcome.ERROR else Expected(failure.outcome),
            raises=failure.raises or None,
        )
        for failure, tests in causes.values()
        if any(tests)
    ]


def _parse(data: bytes, name: str) -> ElementTree.Element:
    declared = re.match(rb"<\?xml[^>]*encoding=.(?!utf)", data, re.IGNORECASE)
    text = data if declared else decode(data, name).text.lstrip()
    try:
        document = ElementTree.fromstring(text, ElementTree.XMLParser(target=_Builder()))
    except ElementTree.ParseError as error:
        cause = str(error).partition(":")[0]
        message = f"{name}:{error.position[0]}: not valid XML: {cause}"
        raise InputError(message, "check that the file is whole") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{name}: {error}", "name a file that pytest --junitxml wrote") from None
    for element in document.iter():
        element.tag = element.tag.rpartition("}")[2]
    if document.tag not in ("testsuites", "testsuite"):
        message = f"{name} is not JUnit XML: it starts with <{document.tag}>"
        raise InputError(message, "name a file that pytest --junitxml wrote")
    return document


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which JUnit XML has no use for")


def _failure(element: ElementTree.Element) -> Failure:
    """`error` stands for `failed` too: JUnit draws the line between them elsewhere."""
    message = (element.get("message") or "").strip()
    if inner := _PHASE.fullmatch(message):
        message = inner[1]
    kind = element.get("type", "")
    if re.match(r"worker '\w+' crashed", message):
        return Failure(Outcome.CRASHED, message="The process crashed.")
    if re.fullmatch(r"SIG[A-Z0-9]+|CUDA_ERROR_\w+|exit", kind):
        return Failure(Outcome.CRASHED, kind, message=message)
    if re.match(r"Failed: Timeout|timeout\b", message):
        return Failure(Outcome.TIMEOUT, message=message)
    named = _EXCEPTION.match(kind) or _EXCEPTION.match(message)
    raises = "AssertionError" if message.startswith("assert ") else named[1] if named else ""
    return Failure(Outcome.ERROR, raises, message=message)


def _test_id(case: ElementTree.Element, prefix: str, root: Path, known: dict[str, str]) -> str:
    classname, name = case.get("classname", "").removeprefix(prefix), case.get("name", "")
    file = case.get("file", "").replace("\\", "/")
    if prefix:
        return file if name == file else f"{file}::{name}"
    if not classname:  # a module that could not be imported
        return name if "::" in name or not name else _scope(name, file, root)
    if classname not in known:
        known[classname] = _scope(classname, file, root)
    return f"{known[classname]}::{name}"


def _scope(classname: str, file: str, root: Path) -> str:
    """`tests.test_a.TestB` as `tests/test_a.py::TestB`. Only the files tell where the path ends."""
    module = file.removesuffix(".py").replace("/", ".")
    if file and f"{classname}.".startswith(f"{module}."):
        return file + classname.removeprefix(module).replace(".", "::")
    words = classname.split(".")
    cuts = range(len(words), 0, -1)
    on_disk = (n for n in cuts if os.path.isfile(root / f"{'/'.join(words[:n])}.py"))  # noqa: PTH113
    lower = (n for n in cuts if not words[n - 1][:1].isupper())
    cut = next(on_disk, None) or next(lower, len(words))
    return "::".join([f"{'/'.join(words[:cut])}.py", *words[cut:]])
