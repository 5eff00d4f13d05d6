"""The packages of a pixi environment that are built from folders, such as the project itself.

pixi builds such a PyPI package again only when one of its build files changes. After any other
edit, or at another commit, the tests would import the earlier build. So the sources of each build
are remembered here, and pixi is told to build again when they differ.
"""

import hashlib
from pathlib import Path

from harness.base.changes import read_checkout
from harness.base.checkouts import is_own_checkout
from harness.base.errors import InputError
from harness.base.git import find_top
from harness.config.pixi import PIXI_LOCK, PixiPlatform
from harness.envs.packages import InstalledPackage
from harness.envs.pixi import pins
from harness.envs.pixi.contents import Contents


def check_inside_checkout(root: Path, platform: PixiPlatform) -> None:
    """Refuse to test a commit whose lock builds a package from a folder outside that commit.

    That folder may well be the user's working tree.
    """
    if not is_own_checkout(root):
        return
    top = find_top(root.resolve()) or root.resolve()
    for package in platform.packages:
        if package.path and not (root / package.path).resolve().is_relative_to(top):
            raise InputError(
                f"{PIXI_LOCK} takes {package.name} from {package.path}, which no commit holds",
                "give it a relative path inside the repository in pixi's manifest",
            )


def source_digests(root: Path, contents: Contents) -> dict[str, str]:
    """Return a digest of the sources of each package whose build could be out of date.

    An editable one is among them only in a new checkout, which lacks what its build wrote there.
    """
    digests = {}
    for package in contents.platform.packages:
        if package.path and not package.is_conda:
            name = pins.name_of(package)
            if is_own_checkout(root) or not _is_editable(contents.distributions[name]):
                checkout = read_checkout(root / package.path)
                changed = [one for one in checkout.changed if one.name not in checkout.logs]
                digests[name] = _digest([checkout.commit, *((f.name, f.digest()) for f in changed)])
    return digests


def build_digests(sources: dict[str, str], contents: Contents) -> dict[str, str]:
    """Return digests that tie each package's sources to the files that are installed of it."""
    return {
        name: _digest([digest, contents.distributions[name].record()])
        for name, digest in sources.items()
    }


def _is_editable(package: InstalledPackage) -> bool:
    return bool(package.origin().get("dir_info", {}).get("editable"))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
