import json
from types import SimpleNamespace

import pytest

from harness.init import install_source


@pytest.mark.parametrize(
    ("url", "copied"),
    [("https://host.invalid/h", False), ("file:///home/h", True), ("ssh://git@host/h", True)],
)
def test_a_repository_is_named_only_if_others_can_reach_it(monkeypatch, url, copied):
    origin = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    installed = SimpleNamespace(read_text={"direct_url.json": origin}.get)
    monkeypatch.setattr(install_source.metadata, "distribution", lambda name: installed)
    expected = f"./{install_source.WHEEL_PATH}" if copied else f"git+{url}@abc"
    assert install_source.find_install_source().install == expected
