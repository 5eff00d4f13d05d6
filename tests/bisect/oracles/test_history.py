"""Routes through a git history, and the tags of releases."""

import pytest

from harness.bisect.oracles.history import route, tag_for
from tests.support.bumps import Repository


def test_a_route_goes_down_to_where_two_branches_part_and_up_again(tmp_path):
    repo = Repository(tmp_path / "a", "a")
    base, fix, stable = (repo.commit(message) for message in ("Base", "Fix", "Stable"))
    repo.git("checkout", "-q", "-b", "next", base)
    step, tip = repo.commit("Step"), repo.commit("Tip")
    assert route(repo.folder, stable, tip) == [fix, base, step]
    assert route(repo.folder, tip, base) == [step]


@pytest.mark.parametrize(
    "tag", ["1.2", "v1.2.0", "my_pkg-1.2", "rel_1_2", "release/v1.2", "my-pkg@1.2"]
)
def test_a_release_finds_its_tag_however_that_is_spelt(tag):
    assert tag_for(["other-1.2", "v1.2rc1", "v1.20", "nightly", tag], "my-pkg", "1.2+cpu") == tag
