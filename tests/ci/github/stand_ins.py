"""Stand-ins for the four actions that the workflows use, which behave as their pinned releases do.

Each takes the running job and the step's inputs, and returns its outputs or raises `ActionFailed`.
An input that a stand-in does not know is a TypeError, so that none is silently ignored.
"""

import re
import shutil
import subprocess
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path


class ActionFailed(Exception):
    """The action fails its step."""


@dataclass(frozen=True)
class CacheEntry:
    """One saved cache. It is restored only by a step that lists the same `paths`."""

    ref: str
    key: str
    paths: tuple[str, ...]
    folder: Path


def checkout(job, persist_credentials="true", fetch_depth="1"):
    """Check the run's commit out. By default it has no history and no tags."""
    depth = [] if fetch_depth == "0" else [f"--depth={fetch_depth}", "--no-tags"]
    source, commit = job.server.repository.as_uri(), job.github["sha"]
    for args in (["init"], ["fetch", *depth, source, commit], ["checkout", commit]):
        subprocess.run(["git", *args, "-q"], cwd=job.workspace, check=True)
    return {}


def restore_cache(job, path, key, restore_keys=""):
    """Restore the newest entry that fits a key: of the run's own ref, or else the default one."""
    keys, paths = [_checked(one) for one in [key, *restore_keys.split()]], tuple(path.split())
    default = f"refs/heads/{job.github['event']['repository']['default_branch']}"
    fitting = (
        entry
        for ref in (job.github["ref"], default)
        for start in keys
        for entry in reversed(job.server.caches)
        if (entry.ref, entry.paths) == (ref, paths) and entry.key.startswith(start)
    )
    if not (entry := next(fitting, None)):
        return {"cache-primary-key": key}
    shutil.copytree(entry.folder, job.workspace, symlinks=True, dirs_exist_ok=True)
    return {"cache-primary-key": key, "cache-matched-key": entry.key}


def save_cache(job, path, key):
    """Save an entry for the run's ref. A taken key, or nothing to save, is only a warning."""
    caches, ref, paths = job.server.caches, job.github["ref"], tuple(path.split())
    present = [one for one in paths if (job.workspace / one).exists()]
    if present and not any((one.ref, one.key, one.paths) == (ref, key, paths) for one in caches):
        folder = job.server.new_folder("cache")
        for one in present:
            shutil.copytree(job.workspace / one, folder / one, symlinks=True)
        caches.append(CacheEntry(ref, _checked(key), paths, folder))
    return {}


def _checked(key):
    if len(key) > 512 or "," in key:
        raise ActionFailed(f"{key} can't be the key of a cache")
    return key


def upload_artifact(job, name, path, overwrite="false", retention_days=""):
    """Upload a folder without its hidden files. An empty one is only a warning."""
    top = job.workspace / path
    found = {one.relative_to(top).as_posix(): one for one in top.rglob("*") if one.is_file()}
    files = {key: one.read_bytes() for key, one in found.items() if "/." not in f"/{key}"}
    if refused := [one for one in [name, *files] if re.search(r'[":<>|*?\r\n]', one)]:
        raise ActionFailed(f"{refused[0]} has a character that no artifact may have")
    if files:
        if "/" in name or (name in job.artifacts and overwrite != "true"):
            raise ActionFailed(f"{name} can't be the name of a new artifact")
        job.artifacts[name] = job.result.uploads[name] = files
    return {}


def download_artifact(job, path, name="", pattern="*"):
    """Unpack one artifact into `path`, or each of several into a folder of its name there."""
    if name and name not in job.artifacts:
        raise ActionFailed(f"there is no artifact {name}")
    names = [name] if name else [one for one in job.artifacts if fnmatchcase(one, pattern)]
    for one in names:
        for file, content in job.artifacts[one].items():
            target = job.workspace / path / (one if len(names) > 1 else "") / file
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    return {}


#: A new pin needs a new look at that release's source, so the commits are spelled out here too.
STAND_INS = {
    "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1": checkout,
    "actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae": restore_cache,
    "actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae": save_cache,
    "actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f": upload_artifact,
    "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c": download_artifact,
}
