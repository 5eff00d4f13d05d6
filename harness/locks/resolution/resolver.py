"""Resolving one lock with uv.

uv keeps a preferred release by itself, but it moves a git branch to its head every time. So much of
this module is about naming to uv the commit at which a git pin is to stay.
"""

import datetime
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from harness import uv
from harness.base import git
from harness.base.checkouts import mirror, remote_refs
from harness.base.errors import InputError
from harness.config import Project
from harness.locks.errors import Unresolvable, refuse_credential
from harness.locks.holds import HOLDS_PATH
from harness.locks.inputs import current_inputs, under_test
from harness.locks.lockfile import make_lock, parse_lock
from harness.locks.pins import Lock, Pin, split_git_url
from harness.locks.requirements import canonical_text, name_of, parse_requirement
from harness.machine.pythons import locate_python
from harness.model import LockId

#: The time at which to take the newest releases. A date means the end of that day in UTC.
AsOf = datetime.date | str | None


def resolve(
    project: Project,
    lock_id: LockId,
    requirements: Iterable[str],
    *,
    prefer: Mapping[str, Pin] | None = None,
    constraints: Iterable[str] = (),
    as_of: AsOf = None,
    hashes: bool = True,
    without: Iterable[str] = (),
) -> Lock:
    """Return a lock of the newest releases that fit, except that a preferred pin stays if it can.

    A constraint with a URL replaces the requirement of that name. The packages of `without`
    are taken as given, and left out. Raises `Unresolvable` if no set of releases fits.
    """
    asked, prefer, moment = list(requirements), prefer or {}, _moment(as_of)
    limits = [parse_requirement(text, lock_id.path) for text in constraints]
    forced = {name_of(limit): limit.url for limit in limits if limit.url}
    direct = [parse_requirement(text, lock_id.path) for text in asked]
    lines = [_line_for_uv(requirement, forced, prefer, moment) for requirement in direct]
    own_requirements, own_names = _project_under_test(project, lock_id)
    request = uv.ResolveRequest(
        requirements=[*own_requirements, *lines],
        constraints=[str(limit) for limit in limits if not limit.url],
        # The hashes are left off, since uv would copy them unseen, even to an edited version.
        preferred=[pin.requirement for pin in prefer.values() if pin.version],
        without=[*own_names, *without],
        hashes=hashes,
        exclude_newer=moment,
    )
    resolution = _compile(project, lock_id, request)
    pins = _pins(project, lock_id, resolution)
    if urls := _indirect_urls(pins, set(map(name_of, direct)), prefer, forced):
        overrides = [_override(name, resolution.extras[name], url) for name, url in urls.items()]
        resolution = _compile(project, lock_id, replace(request, overrides=overrides))
        pins = _pins(project, lock_id, resolution)
    kept = [_with_old_hashes(pin, prefer.get(pin.name)) for pin in pins.values()]
    return make_lock(kept, current_inputs(project, lock_id, asked))


def platform_of(project: Project, lock_id: LockId) -> uv.Platform:
    """Return what a lock is resolved for. Its Python need not be on this machine."""
    interpreter = locate_python(lock_id.python) or Path(sys.executable).resolve()
    return uv.Platform(lock_id.python, project.platform(lock_id), interpreter)


def _compile(project: Project, lock_id: LockId, request: uv.ResolveRequest) -> uv.Resolution:
    """Ask uv for a resolution, and turn its refusal into an `Unresolvable` that names the lock."""
    try:
        return uv.compile_requirements(
            request, platform_of(project, lock_id), uv.suite_indexes(project, lock_id)
        )
    except uv.Refusal as refusal:
        cause = f"can't be resolved: {refusal}"
        raise Unresolvable(
            f"{lock_id.path} {cause}",
            _remedy(refusal),
            cause=cause,
            package=refusal.package,
            refusal=refusal,
            lock_id=lock_id,
        ) from None


def _remedy(refusal: uv.Refusal) -> str:
    if isinstance(refusal, uv.GitFailed):
        return "check the repository's address, and that it has this branch, tag or commit"
    if isinstance(refusal, uv.ConflictingUrls):
        return f"give the package one URL; to keep it at a commit, use {HOLDS_PATH}"
    return (
        "correct the requirements; a marker like \"; python_version >= '3.11'\" "
        "limits one to some Pythons"
    )


def _project_under_test(project: Project, lock_id: LockId) -> tuple[list[str], list[str]]:
    """Return the requirements to add and the names to leave out for the project under test.

    Both keep out a release of the project, which pytest or a plugin may ask for. A project whose
    dependencies only a build can tell is given to uv as a folder. Any other is left out by name,
    since its dependencies are among the suite's requirements already.
    """
    metadata = under_test(project, lock_id.suite)
    spec = project.suite(lock_id.suite).under_test
    if not metadata or not spec:
        return [], []
    if metadata.dependencies is not None:
        return [], [metadata.name] if metadata.name else []
    extras = f"[{','.join(spec.extras)}]" if spec.extras else ""
    return [metadata.folder.resolve().as_uri() + extras], []


def _pins(project: Project, lock_id: LockId, resolution: uv.Resolution) -> dict[str, Pin]:
    """Return the pins of a resolution with their dependencies, less the project under test."""
    metadata = under_test(project, lock_id.suite)
    own = metadata.folder.resolve().as_uri() if metadata else None
    found = parse_lock(resolution.text, "uv's output", lock_id.python).pins
    pins = {name: pin for name, pin in found.items() if not own or pin.url != own}
    for pin in pins.values():
        refuse_credential(pin.name, pin.url)
        if pin.url and pin.url.startswith("file:") and Path(pin.url[7:]).is_dir():
            message = f"{pin.name} comes from a folder, which can't be pinned"
            raise InputError(message, "make it the suite's 'project', or use a git URL")
    return {
        name: replace(pin, needs=tuple(sorted((pins.keys() & resolution.needs[name]) - {name})))
        for name, pin in pins.items()
    }


def _line_for_uv(
    requirement: Requirement, forced: Mapping[str, str], prefer: Mapping[str, Pin], moment: str
) -> str:
    """Return a requirement's line, with a git branch replaced by the commit that is meant.

    That is the URL that a constraint has `forced`, or else the preferred pin's commit, or else the
    branch's commit at `moment`. With none of these, uv takes the head of the branch.
    """
    name = name_of(requirement)
    if name in forced:
        requirement.url = forced[name]
    elif requirement.url and requirement.url.startswith("git+"):
        repository, ref, fragment = split_git_url(requirement.url)
        old = prefer.get(name)
        if re.fullmatch(r"[0-9a-fA-F]{40,}", ref):
            pass  # it names a commit already
        elif old and old.commit and _same_repository(requirement.url, old.url):
            requirement.url = old.url
        elif moment:
            requirement.url = f"git+{repository}@{_commit_at(repository, ref, moment)}{fragment}"
    return canonical_text(requirement) + (f" ; {requirement.marker}" if requirement.marker else "")


def _same_repository(one: str | None, other: str | None) -> bool:
    """Say whether two git URLs differ in nothing but their branch, tag or commit."""
    repository, _, fragment = split_git_url(one or "")
    other_repository, _, other_fragment = split_git_url(other or "")
    return (repository, fragment) == (other_repository, other_fragment)


def _indirect_urls(
    pins: Mapping[str, Pin], direct: set[str], prefer: Mapping[str, Pin], forced: Mapping[str, str]
) -> dict[str, str]:
    """Return the URLs to put back for pins that only other packages ask for, by name.

    Such a pin goes to the URL that a constraint has `forced`. Otherwise a git pin goes back to its
    preferred commit, provided that no package that asks for it has moved.
    """
    urls = {}
    for name in pins.keys() - direct:
        pin, old = pins[name], prefer.get(name)
        parents = [parent for parent in pins.values() if name in parent.needs]
        unmoved = all(p.name in prefer and p.same_release(prefer[p.name]) for p in parents)
        if name in forced:
            urls[name] = forced[name]
        elif old and old.url and old.commit and unmoved and _same_repository(pin.url, old.url):
            urls[name] = old.url
    return {name: url for name, url in urls.items() if url != pins[name].url}


def _override(name: str, extras: Sequence[str], url: str) -> str:
    """Return the override that takes a package from a URL, and keeps the extras asked of it."""
    return f"{name}[{','.join(extras)}] @ {url}" if extras else f"{name} @ {url}"


def _with_old_hashes(pin: Pin, old: Pin | None) -> Pin:
    """Return a pin with the hashes that it had, if the release has only gained files since.

    A wheel that was added to an old release is no reason to change the lock.
    """
    if old and old.hashes and pin.same_release(old) and set(old.hashes) <= set(pin.hashes):
        return replace(pin, hashes=old.hashes)
    return pin


def _moment(as_of: AsOf) -> str:
    """Return a date or a time in ISO 8601 with its time zone, or "" for None."""
    if isinstance(as_of, str):
        kind = datetime.date if len(as_of) <= len("2025-01-31") else datetime.datetime
        try:
            as_of = kind.fromisoformat(as_of)
        except ValueError:
            raise InputError(f"'{as_of}' is not a date", "write it like 2025-01-31") from None
    if isinstance(as_of, datetime.datetime):
        return as_of.replace(tzinfo=as_of.tzinfo or datetime.UTC).isoformat()
    return f"{as_of.isoformat()}T23:59:59.999+00:00" if as_of else ""


def _commit_at(repository: str, ref: str, moment: str) -> str:
    """Return the commit at which a branch stood at a moment. A tag or commit is returned as is."""
    branch = f"refs/heads/{ref}" if ref else "HEAD"
    if not (tip := remote_refs(repository, branch).get(branch)):
        return ref
    before = f"--before={moment.replace('.999', '')}"
    commit = git.git(mirror(repository, [tip]), "rev-list", "-1", "--first-parent", before, tip)
    if not commit:
        raise Unresolvable(
            f"{repository} has no commit as old as {moment[:10]}", "use a later date"
        )
    return commit
