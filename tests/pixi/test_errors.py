from pathlib import Path

import pytest

from harness.base.errors import Exit
from harness.base.process import Finished
from harness.pixi.errors import masked, read_error

OUTDATED = " INFO pixi_core::lock_file::outdated: the dependencies of 'a' are out of date because "
NO_BACKEND = f"{OUTDATED}the metadata of 'b' changed: could not initialize the build-backend\n"
UNSATISFIED = f"{OUTDATED}the requirement 'alpha ==2' could not be satisfied\n"
STALE = "Error:   × lock-file not up-to-date with the workspace\n"


@pytest.mark.parametrize(
    ("stderr", "code"),
    [
        (UNSATISFIED + STALE, Exit.INPUT),
        (STALE.replace("lock-file", "lock file"), Exit.INPUT),
        (NO_BACKEND + STALE, Exit.MACHINE),
        (NO_BACKEND + UNSATISFIED + STALE, Exit.INPUT),
        ("Error:   × this project requires pixi '>=9', but you have pixi 0.69.0", Exit.MACHINE),
        (
            "Error:   × failed to fetch a\n  ╰─▶ HTTP status client error (404 Not Found)",
            Exit.INPUT,
        ),
        ("Error:   × failed to fetch a\n  ╰─▶ hash mismatch when extracting a", Exit.INPUT),
        ("Error:   × Failed to build `a`\n  ╰─▶ The build backend returned an error", Exit.INPUT),
        ("Error:   × Failed to build `a`\n  ╰─▶ error sending request for url", Exit.MACHINE),
        ("Error:   × something that no release has said yet", Exit.MACHINE),
    ],
    ids=range(10),
)
def test_only_a_known_failure_is_the_inputs(stderr, code):
    assert read_error(Finished(1, "", stderr), Path("/p"), lambda: True).exit_code == code


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://host/t/SECRET/c/noarch/a-1-0.conda", "https://host/***/a-1-0.conda"),
        ("https://me:SECRET@host:8/c/a-1.whl?sig=SECRET", "https://host:8/***/a-1.whl"),
        ("https://host/SECRET/", "https://host/***"),
        ("git+https://SECRET@host", "git+https://host"),
    ],
)
def test_an_address_keeps_only_its_host_and_its_package(address, shown):
    assert masked(f"for url ({address})") == f"for url ({shown})"
