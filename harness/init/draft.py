"""A first `harness.yaml`, and its locks."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from harness.base import yamlfile
from harness.base.errors import InputError
from harness.base.files import read_text
from harness.config import CONFIG_NAME, OLDEST_MINOR, Config, Project
from harness.envs.project.sources import Sources
from harness.init import existing_locks, gpu, poetry, stages, tests
from harness.init.needs import Needs
from harness.locks import Lock, Pin, Unresolvable, plan_locks, suite_requirements
from harness.locks.pyproject import Metadata
from harness.machine.pythons import RUNNING
from harness.model import LockId

NEWEST_MINOR = 14
_PYTHON_REQUIRES = re.compile(r"""python_requires *= *["']?([<>=!~][<>=!~\d.*, ]+)""")
_BARE = re.compile(r"[A-Za-z_.][\w./-]*")
Seed = Callable[[LockId], Mapping[str, Pin]]


@dataclass(frozen=True)
class Draft:
    root: Path
    pythons: tuple[str, ...]
    #: The keys of the suite `cpu`. `gpu` has them too, and `cuda`.
    suite: Mapping[str, Any]
    install: str
    cuda: Mapping[int, list[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    stage: str = stages.DEFAULT

    @property
    def text(self) -> str:
        keys = [f"    {key}: {_flow(value)}" for key, value in self.suite.items() if value]
        lines = [f"pythons: {_flow(list(self.pythons))}", "suites:", "  cpu:", *keys]
        if self.cuda:
            lines += ["  gpu:", *keys, "    cuda:"]
            lines += [f"      {major}: {_flow(needs)}" for major, needs in self.cuda.items()]
        lines += ["gitlab:", f"  install: {_flow(self.install)}"]
        if self.stage != stages.DEFAULT:
            lines.append(f"  stage: {_flow(self.stage)}")
        return "\n".join([*lines, ""])

    @property
    def project(self) -> Project:
        return Project(self.root, yamlfile.parse(self.text, CONFIG_NAME, Config).value)


def survey(sources: Sources, install: str) -> Draft:
    metadata, needs = sources.metadata, tests.find_needs(sources.metadata)
    under_test = _under_test(sources, needs)
    base = ["requirements.txt"] * (metadata.folder / "requirements.txt").is_file()
    files = [*([] if under_test and metadata.dependencies else base), *needs.files]
    suite: dict[str, Any] = {
        "paths": tests.find_paths(metadata, sources.files) or ["tests"],
        "project": under_test,
        "requires-files": list(dict.fromkeys(files)),
        "requires": list(needs.requires),
        "env": dict(needs.env),
    }
    stage = stages.choose(stages.stated(metadata.folder))
    draft = Draft(metadata.folder, _pythons(metadata), suite, install, stage=stage)
    asked = [
        t
        for lock_id in draft.project.lock_ids()
        for t in suite_requirements(draft.project, lock_id)
    ]
    names = {Requirement(text).name for text in asked}
    requires, suite["indexes"], notes = existing_locks.uv_sources(metadata, names)
    plugins = [text for text in tests.plugins(metadata) if Requirement(text).name not in names]
    suite["requires"] += [*plugins, *requires]
    notes += [*needs.notes, *tests.unread_options(metadata.folder, suite["requires-files"]).notes]
    return replace(draft, cuda=gpu.cuda_table(metadata, asked, sources.files), notes=tuple(notes))


def settle(draft: Draft, seed: Seed) -> tuple[Draft, dict[LockId, Lock]]:
    """Lock it, leaving out each Python and CUDA major that can't be resolved."""
    if draft.cuda and (major := _bundled_cuda(draft, seed)):
        # Any other major would drag PyTorch back to a release for it, in every suite.
        fitting = draft.cuda.get(major, ["torch"] if _only_torch(draft) else None)
        if fitting is not None:
            # CuPy finds the libraries that PyTorch brings, and its own would conflict with them.
            draft = replace(draft, cuda={major: [text.replace("[ctk]", "") for text in fitting]})
    try:
        return draft, plan_locks(draft.project, seed=seed)
    except Unresolvable:
        draft = _resolvable(draft, seed)
        return draft, plan_locks(draft.project, seed=seed)


def _only_torch(draft: Draft) -> bool:
    return list(draft.cuda.values()) == [["torch"]]


def _bundled_cuda(draft: Draft, seed: Seed) -> int | None:
    python = RUNNING if RUNNING in draft.pythons else draft.pythons[-1]
    lock_id = LockId("gpu", python, *draft.cuda) if _only_torch(draft) else LockId("cpu", python)
    try:
        return gpu.bundled_cuda(plan_locks(draft.project, only=[lock_id], seed=seed)[lock_id])
    except Unresolvable:
        return None


def _resolvable(draft: Draft, seed: Seed) -> Draft:
    project, failed = draft.project, {}
    for lock_id in project.lock_ids():
        try:
            plan_locks(project, only=[lock_id], seed=seed)
        except Unresolvable as error:
            failed[lock_id] = error
    pythons = [python for python in draft.pythons if LockId("cpu", python) not in failed]
    if not pythons:
        raise failed.get(LockId("cpu", RUNNING)) or next(iter(failed.values()))
    # The Python in use is worth more than a CUDA major.
    key = RUNNING if RUNNING in pythons else pythons[-1]
    cuda = {m: needs for m, needs in draft.cuda.items() if LockId("gpu", key, m) not in failed}
    pythons = [p for p in pythons if not any(LockId("gpu", p, major) in failed for major in cuda)]
    causes = {
        f"Python {t.python}" if t.cuda is None or t.cuda in cuda else f"CUDA {t.cuda}": error
        for t, error in reversed(failed.items())
    }
    notes = [f"{what} was left out, since {causes[what].message}" for what in sorted(causes)]
    return replace(draft, pythons=tuple(pythons), cuda=cuda, notes=(*draft.notes, *notes))


def _under_test(sources: Sources, needs: Needs) -> str | dict[str, Any] | None:
    metadata = sources.metadata
    script = (metadata.folder / "setup.py").is_file()
    of_poetry = metadata.table("tool", "poetry")
    legacy = (metadata.folder / "setup.cfg").is_file() and metadata.table("build-system")
    if not (script or of_poetry or legacy or metadata.table("project") or needs.groups):
        return None
    obvious = len(sources.packages()) == 1 or (metadata.folder / "src").is_dir()
    builds = script or metadata.table("build-system") or (obvious and metadata.table("project"))
    refused = False in (metadata.table("tool", "uv").get("package"), of_poetry.get("package-mode"))
    keys: dict[str, Any] = {"extras": list(needs.extras), "groups": list(needs.groups)}
    keys = {key: value for key, value in keys.items() if value}
    return keys | ({} if builds and not refused else {"install": False}) or "."


def _pythons(metadata: Metadata) -> tuple[str, ...]:
    stated = metadata.table("project").get("requires-python")
    for path in (metadata.folder / "setup.cfg", metadata.folder / "setup.py"):
        if not stated and path.is_file() and (match := _PYTHON_REQUIRES.search(read_text(path))):
            stated = match[1].rstrip(", ")
    of_poetry = not stated and metadata.table("tool", "poetry", "dependencies").get("python")
    stated = stated or of_poetry
    if not stated or of_poetry == "*":
        return (RUNNING,)
    try:
        allowed = poetry.ranges(stated) if of_poetry else [SpecifierSet(str(stated))]
    except ValueError:
        message = f"{metadata.where}: requires-python is {stated!r}, which is no version range"
        raise InputError(message, 'write it like ">=3.10"') from None
    minors = range(OLDEST_MINOR, max(NEWEST_MINOR, int(RUNNING.partition(".")[2])) + 1)
    fit = [
        f"3.{m}"
        for m in minors
        if any(f"3.{m}.{patch}" in one for one in allowed for patch in range(30))
    ]
    if not fit:
        message = f"{metadata.where} requires Python {stated}, and harness tests 3.{OLDEST_MINOR}"
        raise InputError(f"{message} to 3.{minors[-1]}", f"write {CONFIG_NAME} by hand")
    return tuple(fit)


def _flow(value: object) -> str:
    """YAML on one line, with quotes only where they are needed."""
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_flow(item)}' for key, item in value.items())}}}"
    bare = isinstance(value, str) and value.lower() != "null" and _BARE.fullmatch(value)
    return str(value) if bare else json.dumps(value, ensure_ascii=False)
