"""The checks of requirements, constraints and overrides, as `harness.yaml` writes them."""

import re

from harness.base.yamlfile import Invalid, Key

#: The remedy for a URL that holds a user name, a password or a token.
CREDENTIAL_FIX = "leave it out, and use ~/.netrc or a git credential helper"

_NAME, _BOUND = r"[^\W_]+(?:[-_.][^\W_]+)*", r" *(?:[<>]=?|[=!]=) *\d+(?:\.\d+)*"
#: Most requirements are as plain as this, and are valid without a look from the full parser.
_PLAIN_REQUIREMENT = rf"{_NAME}(?:\[{_NAME}\])?(?:{_BOUND}(?:,{_BOUND})*)?"


def holds_credential(url: str) -> bool:
    """Say whether a URL has a password, or any login over HTTP, where a name may be a token.

    The `git@` of an SSH address is no credential.
    """
    return bool(re.match(r"(\w+\+)?https?://[^/]*@|[\w+]+://[^/@]*:[^/@]*@", url))


def names_file(item: str) -> bool:
    """Say whether an item of `constraints` or `overrides` is a file, and not a requirement."""
    return not re.search(r"[<>=!~;@]", item) and bool(re.search(r"/|\.(txt|in)$", item))


def check_requirements(requires: tuple[str, ...], *keys: Key) -> None:
    """Check that each requirement follows PEP 508, and has no credential in its URL."""
    for index, text in enumerate(requires):
        _check_requirement(text, *keys, index)


def check_overrides(items: tuple[str, ...], key: str = "overrides") -> None:
    """Check that each item is a requirement or the path of a file."""
    for index, item in enumerate(items):
        if not names_file(item):
            _check_requirement(item, key, index)
        elif "://" in item:
            fix = "save it in the repository, so that the locks can be checked offline"
            raise Invalid(f"'{key}' can't read a file from the network", fix, key, index)


def check_constraints(items: tuple[str, ...]) -> None:
    """Check that each item is the path of a file, or a requirement that only sets bounds."""
    check_overrides(items, "constraints")
    for index, item in enumerate(items):
        if re.fullmatch(_NAME, item) and not names_file(item):
            fix = f'write it like "{item}<2", or ./{item} if it is a file'
            raise Invalid(f"the constraint {item!r} has no bound", fix, "constraints", index)
        if re.match(rf"{_NAME} *\[", item) and not names_file(item):
            fix = "leave the extra out here, and ask for it in 'requires'"
            raise Invalid(f"the constraint {item!r} has an extra", fix, "constraints", index)


def _check_requirement(text: str, *keys: Key) -> None:
    if re.fullmatch(_PLAIN_REQUIREMENT, text, re.ASCII):
        return
    from packaging.requirements import InvalidRequirement, Requirement  # It is slow to import.

    try:
        url = Requirement(text).url
    except InvalidRequirement:
        fix = 'write it like "numpy>=2,<3" or "name @ git+https://host/repo", in quotes'
        raise Invalid(f"{text!r} is not a PEP 508 requirement", fix, *keys) from None
    if url and holds_credential(url):
        message = "this requirement's URL holds a credential, which would end up in the lock"
        raise Invalid(message, CREDENTIAL_FIX, *keys)
