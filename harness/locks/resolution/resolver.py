"""One resolution with uv.

uv keeps a preferred release by itself, but it moves a git branch to its head every time. So much of
this module is about naming to uv the commit at which a git pin is to stay.
"""

import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement

from harness import uv
from harness.base import git
from harness.base.checkouts import mirror, remote_refs
from harness.base.errors import InputError
from harness.base.text import some
from harness.config import Project
from harness.locks.check import lock_name
from harness.locks.declared import declared
from harness.locks.errors import Unresolvable, refuse_credential
from harness.locks.holds import HOLDS_PATH
from harness.locks.inputs import (
    current_inputs,
    local_names,
    places_that_name,
    suite_constraints,
    suite_overrides,
    suite_requirements,
)
from harness.locks.lockfile import make_lock, parse_lock
from harness.locks.pins import Declared, Inputs, Lock, Pin, split_git_url
from harness.locks.requirements import LAST_PATCH, canonical_text, name_of, parse_requirement
from harness.locks.tags import supported_tags
from harness.machine.pythons import locate_python, patch_release
from harness.model import LockId, minor


@dataclass(frozen=True, kw_only=True)
class Request:
    """One resolution for a lock. Each of its lists holds requirements without markers."""

    project: Project
    lock_id: LockId
    indexes: uv.Indexes
    #: What the lock's header is to record.
    inputs: Inputs
    requirements: Sequence[str]
    #: These pins stay as they are, if they can.
    prefer: Mapping[str, Pin] = field(default_factory=dict)
    #: One with a URL replaces the requirement of that name.
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()
    #: These packages are taken as given, and left out. The projects under test are among them.
    without: Collection[str] = ()
    #: The patch release of the Python to resolve for.
    patch: int = 0
    hashes: bool = True
    #: The rest are as in `uv.ResolveRequest`, where `moment` is called `exclude_newer`.
    moment: str = ""
    undated: Collection[str] = ()
    lowest: bool = False
    refresh: bool = False

    @classmethod
    def of(cls, project: Project, lock_id: LockId) -> "Request":
        """Return the request for all that a suite asks for, with its constraints and overrides."""
        inputs = replace(current_inputs(project, lock_id), declared=declared(project, lock_id))
        built = inputs.declared or Declared((), ())
        local = {*local_names(project, lock_id.suite), *built.names}
        asked = [*suite_requirements(project, lock_id), *built.requires]
        return cls(
            project=project,
            lock_id=lock_id,
            indexes=uv.suite_indexes(project, lock_id),
            inputs=inputs,
            requirements=[text for text in asked if name_of(text) not in local],
            constraints=suite_constraints(project, lock_id),
            overrides=suite_overrides(project, lock_id),
            without=sorted(local),
        )

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags of the wheels that fit the lock."""
        return supported_tags(self.lock_id.python, self.inputs.platform)

    def within(self, constraints: Iterable[str]) -> "Request":
        """Return this request with further constraints."""
        return replace(self, constraints=[*self.constraints, *constraints])


def resolve(
    project: Project,
    lock_id: LockId,
    requirements: Iterable[str],
    *,
    prefer: Mapping[str, Pin] | None = None,
    constraints: Iterable[str] = (),
    hashes: bool = True,
    without: Iterable[str] = (),
) -> Lock:
    """Return the pins of a trial on this machine, for some requirements in place of the suite's.

    A trial may need releases that the suite no longer allows. So the suite's constraints are left
    out, and its overrides only lift the bounds that packages put on each other.
    """
    whole = Request.of(project, lock_id)
    asked = [text for text in requirements if name_of(text) not in whole.without]
    lifted = set(map(name_of, whole.overrides))
    parsed = (parse_requirement(text, lock_id.path) for text in asked)
    kept = [_as_constraint(one) for one in parsed if name_of(one) in lifted]
    request = replace(
        whole,
        requirements=[*(whole.inputs.declared.requires if whole.inputs.declared else ()), *asked],
        prefer=prefer or {},
        constraints=[*constraints, *kept],
        overrides=[text if " @ " in text else name_of(text) for text in whole.overrides],
        without=[*whole.without, *without],
        patch=patch_release(lock_id.python),
        hashes=hashes,
    )
    return resolve_request(request)


def resolve_request(request: Request) -> Lock:
    """Return a lock of the newest releases that fit, except that a preferred pin stays if it can.

    Raises `Unresolvable` if no set of releases fits.
    """
    prefer, moment, where = request.prefer, request.moment, request.lock_id.path
    limits = [parse_requirement(text, where) for text in request.constraints]
    forced = {name_of(limit): limit.url for limit in limits if limit.url}
    direct = [parse_requirement(text, where) for text in request.requirements]
    overrides = [parse_requirement(text, where) for text in request.overrides]
    overrides = [one for one in overrides if name_of(one) not in request.without]
    for_uv = uv.ResolveRequest(
        requirements=[_line_for_uv(one, forced, prefer, moment) for one in direct],
        constraints=[_as_constraint(limit) for limit in limits if not limit.url],
        overrides=[_line_for_uv(one, forced, prefer, moment) for one in overrides],
        # The hashes are left off, since uv would copy them unseen, even to an edited version.
        preferred=[pin.requirement for pin in prefer.values() if pin.version],
        without=list(request.without),
        hashes=request.hashes,
        exclude_newer=moment,
        undated=request.undated,
        lowest=request.lowest,
        prereleases=request.project.suite(request.lock_id.suite).is_nightly,
        refresh=request.refresh,
    )
    resolution = _compile(request, for_uv)
    pins = _pins(request.lock_id, resolution)
    if urls := _indirect_urls(pins, set(map(name_of, [*direct, *overrides])), prefer, forced):
        more = [_override(name, resolution.extras[name], url) for name, url in urls.items()]
        resolution = _compile(request, replace(for_uv, overrides=[*for_uv.overrides, *more]))
        pins = _pins(request.lock_id, resolution)
    kept = [_with_old_hashes(pin, prefer.get(pin.name)) for pin in pins.values()]
    return make_lock(kept, replace(request.inputs, patch=request.patch))


def platform_of(project: Project, lock_id: LockId, patch: int) -> uv.Platform:
    """Return what a lock is resolved for. Its Python need not be on this machine."""
    interpreter = locate_python(lock_id.python) or Path(sys.executable).resolve()
    return uv.Platform(lock_id.python, project.platform(lock_id), interpreter, patch)


def _as_constraint(requirement: Requirement) -> str:
    """Return a requirement without its extras, which a constraint can't have."""
    name = name_of(requirement)
    return f"{name} @ {requirement.url}" if requirement.url else f"{name}{requirement.specifier}"


def _compile(request: Request, for_uv: uv.ResolveRequest) -> uv.Resolution:
    """Ask uv for a resolution, and turn its refusal into an `Unresolvable` that names the lock."""
    project, lock_id = request.project, request.lock_id
    try:
        platform = platform_of(project, lock_id, request.patch)
        return uv.compile_requirements(for_uv, platform, request.indexes)
    except uv.Refusal as refusal:
        last = f"{minor(lock_id.python)}.{LAST_PATCH}"
        cause = f"can't be resolved: {refusal}".replace(last, f"{minor(lock_id.python)}.x")
        raise Unresolvable(
            f"{lock_name(project, lock_id)} {cause}",
            _remedy(request, refusal),
            cause=cause,
            package=refusal.package,
            refusal=refusal,
            lock_id=lock_id,
        ) from None


def _remedy(request: Request, refusal: uv.Refusal) -> str:
    if isinstance(refusal, uv.GitFailed):
        return "check the repository's address, and that it has this branch, tag or commit"
    if isinstance(refusal, uv.ConflictingUrls):
        return f"give the package one URL; to keep it at a commit, use {HOLDS_PATH}"
    if request.moment:
        return f"use a later date than {request.moment[:10]}, or correct the requirements"
    places = places_that_name(request.project, request.lock_id.suite, str(refusal))
    where = f" (see {some(places, 5)})" if places else ""
    return (
        f"correct the requirements{where}; a marker like \"; python_version >= '3.11'\" "
        "limits one to some Pythons"
    )


def _pins(lock_id: LockId, resolution: uv.Resolution) -> dict[str, Pin]:
    """Return the pins of a resolution, each with its dependencies."""
    pins = parse_lock(resolution.text, "uv's output", lock_id.python).pins
    for pin in pins.values():
        refuse_credential(pin.name, pin.url)
        if pin.url and pin.url.startswith("file:") and Path(pin.url[7:]).is_dir():
            message = f"{pin.name} comes from a folder, which can't be pinned"
            raise InputError(message, "add it to the suite's 'project', or use a git URL")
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
