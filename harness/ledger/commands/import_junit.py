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
from harness.ledger.pattern import pattern_for
from harness.model import Failure, Outcome, test_ids

_EXCEPTION = re.compile(r"(?:\w+\.)*([A-Z]\w*)(?::\s|$)")
_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
# The harness's own files report these as failures, though no test failed.
_NOT_TEST_FAILURES = ("problem", "fixed", "missing")


def is_xml(data: bytes) -> bool:
    """Say whether a file starts with a tag.

    It looks at the bytes, because XML may declare an encoding that `decode` would refuse.
    """
    return data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")


def read_junit(data: bytes, name: str, root: Path, reason: str | None) -> list[Entry]:
    """Return one entry for each cause of failure in a JUnit XML file.

    Tools word their messages differently, so no entry has a `match`.
    """
    causes: dict[object, tuple[Failure, list[str]]] = {}
    scopes: dict[str, dict[str, str]] = defaultdict(dict)
    document = _parse(data, name)
    for suite in document.iter("testsuite"):
        # The harness's own files start each classname with the name of the run's lock.
        prefix = f"{suite.get('name')}." if document.get("name") == "harness" else ""
        for case in suite.findall("testcase"):
            for element in (*case.findall("failure"), *case.findall("error")):
                if element.get("type") not in _NOT_TEST_FAILURES:
                    failure = _failure(element)
                    test = _test_id(case, prefix, root, scopes[prefix])
                    causes.setdefault(signature(failure), (failure, []))[1].append(
                        pattern_for(test)
                    )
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
    """Parse a JUnit XML file, and drop the namespaces from its tags."""
    declares_encoding = re.match(rb"<\?xml[^>]*encoding=.(?!utf)", data, re.IGNORECASE)
    text = data if declares_encoding else decode(data, name).text.lstrip()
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
    """A tree builder that refuses a DOCTYPE, and so any entity that could expand without end."""

    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which JUnit XML has no use for")


def _failure(element: ElementTree.Element) -> Failure:
    """Return the failure that a `<failure>` or `<error>` element describes.

    The outcome `error` stands for `failed` too, since JUnit draws the line between them elsewhere.
    """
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
    """Return the id of a `<testcase>`. `known` remembers the id of each classname."""
    classname, name = case.get("classname", "").removeprefix(prefix), case.get("name", "")
    file = case.get("file", "").replace("\\", "/")
    if prefix:
        return file if name == file else test_ids.join(file, name)
    if not classname:  # This is a module that could not be imported.
        return _scope(name, file, root) if name and test_ids.is_path(name) else name
    if classname not in known:
        known[classname] = _scope(classname, file, root)
    return test_ids.join(known[classname], name)


def _scope(classname: str, file: str, root: Path) -> str:
    """Turn a classname like `tests.test_a.TestB` into an id like `tests/test_a.py::TestB`.

    The dots don't show where the path ends. The case's `file` decides that, or else the files on
    disk, or else the last word that does not start with a capital.
    """
    module = file.removesuffix(".py").replace("/", ".")
    if file and f"{classname}.".startswith(f"{module}."):
        return test_ids.join(file, *classname.removeprefix(module).split(".")[1:])
    words = classname.split(".")
    cuts = range(len(words), 0, -1)
    on_disk = (n for n in cuts if os.path.isfile(root / f"{'/'.join(words[:n])}.py"))  # noqa: PTH113
    lower = (n for n in cuts if not words[n - 1][:1].isupper())
    cut = next(on_disk, None) or next(lower, len(words))
    return test_ids.join(f"{'/'.join(words[:cut])}.py", *words[cut:])
