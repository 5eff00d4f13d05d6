"""Whether an environment is too dear for `init` to install unasked."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import uv
from harness.base.errors import InputError
from harness.config import Project
from harness.envs.installer import exact_line
from harness.envs.project.sources import Sources
from harness.envs.wheels.download import choose_file
from harness.locks import current_lock
from harness.locks.pyproject import read_metadata
from harness.locks.resolution.resolver import platform_of
from harness.model import LockId
from harness.runner import RunRequest
from harness.runner.env_choice import choose_env

MEGABYTE = 10**6
#: The most that is downloaded unasked. NumPy, SciPy and their like fit, and CUDA's libraries don't.
MAX_DOWNLOAD = 500 * MEGABYTE


def reason_to_wait(request: RunRequest) -> str:
    """Return why an environment should be installed only on request, or "" if it is cheap."""
    project, suite = request.project, request.suite_config
    if suite.needs_gpu:
        return "it needs a GPU"
    if suite.pixi:
        return "pixi would have to install an environment of unknown size"
    if suite.is_nightly:
        return "it has no lock that tells the size of its packages"
    build_requires: list[str] = []
    for spec in (one for one in suite.projects if one.install):
        metadata = read_metadata(project.root / spec.path)
        if Sources(project.root, metadata).compiled:
            return "the project would have to be compiled"
        build_requires += metadata.build_requires if spec.build_isolation else ()
    size = _download_size(project, choose_env(request).lock_id, build_requires)
    if size is None:
        return "the index does not tell how large its packages are"
    return f"its packages are {size // MEGABYTE:,} MB to download" if size > MAX_DOWNLOAD else ""


def _download_size(project: Project, lock_id: LockId, build_requires: list[str]) -> int | None:
    """Return the bytes of a lock's files and the build's, or None if the index does not tell."""
    lock = current_lock(project, lock_id)
    platform = platform_of(project, lock_id, lock.patch)
    indexes = uv.suite_indexes(project, lock_id)
    pins = [exact_line(pin) for pin in lock.pins.values() if not pin.commit]
    try:
        found = list(uv.list_files(pins, platform, indexes, with_dependencies=False).values())
        if build_requires:
            found += uv.list_files(
                build_requires, platform, indexes, with_dependencies=True
            ).values()
    except uv.Refusal as refusal:
        raise InputError(
            f"its packages can't be had: {refusal}", "correct the requirements"
        ) from None
    links = {choose_file(files, lock_id.python, platform.name) for files in found}
    with ThreadPoolExecutor(8) as pool:
        sizes = list(pool.map(partial(_size_of, indexes), filter(None, links)))
    return None if None in sizes else sum(filter(None, sizes))


def _size_of(indexes: uv.Indexes, link: uv.Link) -> int | None:
    """Return a file's size as its index lists it, or else as its server announces it."""
    if link.size is not None or link.url.startswith("file:"):
        return link.size or 0
    try:
        with indexes.get(link.url, stream=True) as answer:
            return int(answer.headers["Content-Length"]) if answer.ok else None
    except (OSError, KeyError, ValueError):
        return None
