"""What a package's metadata says of its repository."""

import pytest

from harness.bisect.oracles.upstream import Upstream


@pytest.mark.parametrize(
    ("links", "found"),
    [
        (
            ["Funding, https://github.com/sponsors/a", "Bugs, https://github.com/a/b/issues"],
            "https://github.com/a/b",
        ),
        (
            ["Docs, https://github.com/a/docs", "Source, https://example.invalid/b.git"],
            "https://example.invalid/b.git",
        ),
        (["Source, https://gitlab.com/a/b/c/-/tree/main"], "https://gitlab.com/a/b/c"),
        (["Homepage, https://example.invalid", "Source, ext::sh -c x"], ""),
    ],
)
def test_the_repository_is_read_from_the_metadata(links, found):
    metadata = "".join(f"Project-URL: {link}\n" for link in links)
    assert Upstream(None, None, lambda name: metadata, {}, False).repository("b") == found
