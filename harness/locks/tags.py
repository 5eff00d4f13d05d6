"""Which wheels fit a Python and a platform that need not be this machine's."""

from collections.abc import Sequence
from functools import cache

from harness.machine.platforms import glibc_of
from harness.model import minor_number

#: The older names of some manylinux tags, by the minor version of glibc.
_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def wheel_rank(name: str, tags: Sequence[str]) -> int | None:
    """Return the position in `tags` of a wheel's best tag, or None if it has none of them."""
    from packaging.tags import parse_tag

    try:
        own = set(map(str, parse_tag("-".join(name.removesuffix(".whl").split("-")[-3:]))))
    except ValueError:  # Indexes have old files that are misnamed, and that no installer takes.
        return None
    return next((rank for rank, tag in enumerate(tags) if tag in own), None)


@cache
def supported_tags(python: str, platform: str) -> tuple[str, ...]:
    """Return the tags of the wheels that fit a Python on a platform, best first."""
    from packaging import tags

    arch, _, system = platform.partition("-")
    if "darwin" in system:
        platforms = list(tags.mac_platforms((14, 0), arch.replace("aarch64", "arm64")))
    elif "musl" in system:
        platforms = [f"musllinux_1_2_{arch}", f"musllinux_1_1_{arch}", f"linux_{arch}"]
    else:
        platforms = []
        for glibc in range(glibc_of(platform), 4, -1):
            platforms.append(f"manylinux_2_{glibc}_{arch}")
            if glibc in _OLD_MANYLINUX:
                platforms.append(f"{_OLD_MANYLINUX[glibc]}_{arch}")
        platforms.append(f"linux_{arch}")
    version = 3, minor_number(python)
    abi = f"cp3{version[1]}"
    found = [
        *tags.cpython_tags(version, [abi + ("t" if python.endswith("t") else "")], platforms),
        *tags.compatible_tags(version, abi, platforms),
    ]
    return tuple(map(str, found))
