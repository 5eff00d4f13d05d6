"""Resolving one lock with uv."""

import datetime
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from harness import uv
from harness.base import git
from harness.base.checkouts import mirror, remote_refs
from harness.base.errors import InputError
from harness.config import Project
from harness.config.suite import holds_credential
from harness.locks import inputs
from harness.locks.errors import Unresolvable
from harness.locks.holds import HOLDS_PATH
from harness.locks.lockfile import make_lock, parse_lock
from harness.locks.pins import Lock, Pin, normalise, split_git_url
from harness.locks.requirements import logical_lines, name_of, spell
from harness.machine.pythons import locate_python
from harness.model import LockId
from harness.uv.indexes import suite_indexes

#: A date means the end of that day in UTC.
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
    """The newest releases that fit, except that a preferred pin stays if it can.

    A constraint with a URL replaces the requirement of that name. The packages of `without`
    are taken as given, and left out.
    """
    asked, prefer, moment = list(requirements), prefer or {}, _moment(as_of)
    limits = [Requirement(text) for text in constraints]
    forced = {normalise(limit.name): limit.url for limit in limits if limit.url}
    direct = [_aimed(Requirement(text), forced, prefer, moment) for text in asked]
    own_requirements, own_overrides = _own_lines(project, lock_id)
    request = uv.ResolveRequest(
        requirements=[*own_requirements, *direct],
        constraints=[str(limit) for limit in limits if not limit.url],
        overrides=[*own_overrides, *map(_never, without)],
        # Without their hashes, which uv would copy unseen, even beside a version edited by hand.
        preferred=[pin.requirement for pin in prefer.values() if pin.version],
        hashes=hashes,
        exclude_newer=moment,
    )
    output = _compile(project, lock_id, request)
    pins = _pins(project, lock_id, output)
    named = {name_of(text) for text in direct}
    if urls := _indirect_urls(pins, named, prefer, forced):
        more = [f"{_with_extras(output, name)} @ {urls[name]}" for name in urls]
        request = replace(request, overrides=[*request.overrides, *more])
        pins = _pins(project, lock_id, _compile(project, lock_id, request))
    kept = [_with_old_hashes(pin, prefer.get(pin.name)) for pin in pins.values()]
    return make_lock(kept, inputs.inputs(project, lock_id, asked))


def platform_of(project: Project, lock_id: LockId) -> uv.Platform:
    """Return what a lock is resolved for. Its Python need not be on this machine."""
    interpreter = locate_python(lock_id.python) or Path(sys.executable).resolve()
    return uv.Platform(lock_id.python, project.suite(lock_id.suite).platform, interpreter)


def _compile(project: Project, lock_id: LockId, request: uv.ResolveRequest) -> str:
    try:
        return uv.compile_requirements(
            request, platform_of(project, lock_id), suite_indexes(project, lock_id)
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


def _own_lines(project: Project, lock_id: LockId) -> tuple[list[str], list[str]]:
    """Return the requirements and the overrides that stand for the project under test.

    They keep out a release of the project, which pytest or a plugin may ask for.
    """
    metadata = inputs.under_test(project, lock_id.suite)
    spec = project.suite(lock_id.suite).under_test
    if not metadata or not spec:
        return [], []
    if metadata.dependencies is not None:
        return [], [_never(metadata.name)] if metadata.name else []
    extras = f"[{','.join(spec.extras)}]" if spec.extras else ""
    return [metadata.folder.resolve().as_uri() + extras], []


def _never(name: str) -> str:
    """An override that takes a package out of the resolve."""
    return f"{name} ; sys_platform == 'none'"


def _pins(project: Project, lock_id: LockId, output: str) -> dict[str, Pin]:
    pins = dict(parse_lock(output, "uv's output", lock_id.python).pins)
    needs: dict[str, set[str]] = {}
    for name, parents in _parents(output).items():
        for parent in parents:
            needs.setdefault(parent, set()).add(name)
    metadata = inputs.under_test(project, lock_id.suite)
    own = metadata.folder.resolve().as_uri() if metadata else None
    pins = {name: pin for name, pin in pins.items() if not own or pin.url != own}
    for pin in pins.values():
        if pin.url and holds_credential(pin.url):
            message = f"the URL of {pin.name} holds a credential, which would end up in the lock"
            raise InputError(message, "leave it out, and use ~/.netrc or a git credential helper")
        if pin.url and pin.url.startswith("file:") and Path(pin.url[7:]).is_dir():
            message = f"{pin.name} comes from a folder, which can't be pinned"
            raise InputError(message, "make it the suite's 'project', or use a git URL")
    return {
        name: replace(pin, needs=tuple(sorted(needs.get(name, set()) & pins.keys() - {name})))
        for name, pin in pins.items()
    }


def _parents(output: str) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {}
    name = ""
    for line in output.splitlines():
        if match := re.match(r"[A-Za-z0-9][\w.-]*", line):
            name = normalise(match[0])
        if via := line.partition("# via ")[2]:
            parents[name] = [normalise(word) for word in via.split(", ") if word[0] != "-"]
    return parents


def _aimed(
    requirement: Requirement, forced: Mapping[str, str], prefer: Mapping[str, Pin], moment: str
) -> str:
    """uv would move a branch to its head on every resolve, so name the commit instead."""
    name = normalise(requirement.name)
    if name in forced:
        requirement.url = forced[name]
    elif requirement.url and requirement.url.startswith("git+"):
        repository, ref, fragment = split_git_url(requirement.url)
        old = prefer.get(name)
        if re.fullmatch(r"[0-9a-fA-F]{40,}", ref):
            pass
        elif old and old.commit and _same_repository(requirement.url, old.url):
            requirement.url = old.url
        elif moment:
            requirement.url = f"git+{repository}@{_commit_at(repository, ref, moment)}{fragment}"
    return spell(requirement) + (f" ; {requirement.marker}" if requirement.marker else "")


def _same_repository(one: str | None, other: str | None) -> bool:
    return split_git_url(one or "")[::2] == split_git_url(other or "")[::2]


def _indirect_urls(
    pins: Mapping[str, Pin], named: set[str], prefer: Mapping[str, Pin], forced: Mapping[str, str]
) -> dict[str, str]:
    """Git pins that another package asked for, and that moved although it did not."""
    urls = {}
    for name in pins.keys() - named:
        pin, old = pins[name], prefer.get(name)
        parents = [parent for parent in pins.values() if name in parent.needs]
        still = all(p.name in prefer and p.same_release(prefer[p.name]) for p in parents)
        if name in forced:
            urls[name] = forced[name]
        elif old and old.url and old.commit and still and _same_repository(pin.url, old.url):
            urls[name] = old.url
    return {name: url for name, url in urls.items() if url != pins[name].url}


def _with_extras(output: str, name: str) -> str:
    lines = (line for _, line in logical_lines(output) if line.startswith(f"{name}["))
    return next(lines, "").partition("]")[0] + "]" if f"\n{name}[" in f"\n{output}" else name


def _with_old_hashes(pin: Pin, old: Pin | None) -> Pin:
    """A wheel that was added to an old release is no reason to change the lock."""
    if old and old.hashes and pin.same_release(old) and set(old.hashes) <= set(pin.hashes):
        return replace(pin, hashes=old.hashes)
    return pin


def _moment(as_of: AsOf) -> str:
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
    """Where a branch stood at a moment. A tag or a commit stands still."""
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
