"""The first locks of a project, and the changes to a draft without which they can't be made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness.config import Project
from harness.init import gpu
from harness.init.draft import Draft
from harness.init.other_tools.lock_files import read_pins
from harness.locks import Lock, Pin, Unresolvable
from harness.locks.resolution.plan import plan_locks
from harness.machine.pythons import RUNNING
from harness.model import LockId


@dataclass(frozen=True)
class Locker:
    """Resolves locks so that they have the versions that the project has been using."""

    #: Another tool's lock, whose pins are kept where they can be.
    lock_file: Path | None = None
    #: The moment after which the project takes no release.
    as_of: str | None = None

    def seed(self, lock_id: LockId) -> dict[str, Pin]:
        """Return the pins that a lock should keep if it can."""
        return read_pins(self.lock_file, lock_id.python) if self.lock_file else {}

    def plan(self, project: Project, only: Iterable[LockId] | None = None) -> dict[LockId, Lock]:
        """Resolve some locks, or all, and write none."""
        return plan_locks(project, only=only, seed=self.seed, as_of=self.as_of)

    def with_bundled_cuda(self, draft: Draft) -> Draft:
        """Keep only the CUDA major that the draft's packages bring along, if they bring one.

        Any other major would drag PyTorch back to a release for it.
        """
        if not draft.cuda:
            return draft
        only_torch = list(draft.cuda.values()) == [["torch"]]
        python = RUNNING if RUNNING in draft.pythons else draft.pythons[-1]
        lock_id = LockId("gpu", python, min(draft.cuda)) if only_torch else LockId("cpu", python)
        try:
            major = gpu.bundled_cuda(self.plan(draft.project, [lock_id])[lock_id])
        except Unresolvable:
            return draft
        if (
            not major
            or (fitting := draft.cuda.get(major, ["torch"] if only_torch else None)) is None
        ):
            return draft
        # CuPy finds the libraries that PyTorch brings, and its own would conflict with them.
        return replace(draft, cuda={major: [text.replace("[ctk]", "") for text in fitting]})

    def lock_draft(self, draft: Draft) -> tuple[Draft, dict[LockId, Lock]]:
        """Resolve a draft's locks, and return them with the draft as it had to be changed.

        Each platform, Python and CUDA major that can't be resolved is left out, with a note.
        """
        try:
            return draft, self.plan(draft.project)
        except Unresolvable:
            failed = self._try_each(draft.project)
        fewer = _without_platforms(draft, failed)
        if fewer != draft:
            failed = self._try_each(fewer.project)
        draft = _without_versions(fewer, failed)
        return draft, self.plan(draft.project)

    def _try_each(self, project: Project) -> dict[LockId, Unresolvable]:
        """Resolve each lock alone, and return the errors of those that fail."""
        failed = {}
        for lock_id in project.lock_files():
            try:
                self.plan(project, [lock_id])
            except Unresolvable as error:
                failed[lock_id] = error
        return failed


def _without_platforms(draft: Draft, failed: Mapping[LockId, Unresolvable]) -> Draft:
    """Leave out of each suite a platform for which no lock can be made, if another has some."""
    project = draft.project
    for suite, platforms in draft.platforms.items():
        locks = [one for one in project.lock_files() if one.suite == suite]
        working = {project.platform(one) for one in locks if one not in failed}
        for platform in (one for one in platforms if working and one not in working):
            cause = next(failed[one] for one in locks if project.platform(one) == platform)
            kept = tuple(one for one in platforms if one in working)
            draft = replace(draft, platforms={**draft.platforms, suite: kept}).noting(
                f"{platform} was left out of the suite '{suite}', since {cause.message}"
            )
    return draft


def _without_versions(draft: Draft, failed: Mapping[LockId, Unresolvable]) -> Draft:
    """Leave out the Pythons and CUDA majors that fail on some platform.

    If no Python is left, it raises the error of the running one, or else of the first.
    """
    causes = {(one.suite, one.python, one.cuda): error for one, error in failed.items()}
    pythons = [python for python in draft.pythons if ("cpu", python, None) not in causes]
    if not pythons:
        raise causes.get(("cpu", RUNNING, None)) or next(iter(causes.values()))
    # The Python in use is worth more than a CUDA major.
    main = RUNNING if RUNNING in pythons else pythons[-1]
    cuda = {major: one for major, one in draft.cuda.items() if ("gpu", main, major) not in causes}
    pythons = [one for one in pythons if not any(("gpu", one, major) in causes for major in cuda)]
    lost: dict[str, Unresolvable] = {}
    for (_, python, major), cause in causes.items():
        is_major_lost = major is not None and major not in cuda
        lost.setdefault(f"CUDA {major}" if is_major_lost else f"Python {python}", cause)
    notes = [f"{what} was left out, since {lost[what].message}" for what in sorted(lost)]
    return replace(draft, pythons=tuple(pythons), cuda=cuda).noting(*notes)
