"""Opening a pixi environment: having pixi install it, and taking its variables and packages."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import msgspec

from harness import pixi
from harness.base.errors import InputError, MachineError
from harness.base.files import write_all
from harness.base.text import some
from harness.config import Project
from harness.config.pixi import PIXI_LOCK, PixiPlatform, this_subdir
from harness.envs import bytecode
from harness.envs.env import ReadyEnv, Say, joined, quiet
from harness.envs.pixi import local, pins
from harness.envs.pixi.contents import Contents, read_contents
from harness.envs.plugin import cached_plugin
from harness.model import LockId


class _Stamp(msgspec.Struct, frozen=True):
    """What the last run left in an environment."""

    #: A digest of the locked packages.
    lock: str = ""
    #: The `build_digests` of the packages that are built from folders.
    builds: dict[str, str] = {}


@dataclass(frozen=True)
class PixiEnv:
    """A suite's environment of `pixi.lock`. It lies where pixi keeps it, for pixi's own use too."""

    project: Project
    lock_id: LockId

    @classmethod
    def of(
        cls, project: Project, suite: str, python: str | None = None, cuda: int | None = None
    ) -> "PixiEnv":
        """Return a suite's environment on this machine. If `python` is given, it must have it."""
        candidates = _candidates(project, suite)
        found = {pins.versions(platform).get("cuda-version") for platform in candidates}
        majors = sorted({version.partition(".")[0] for version in found if version})
        if cuda and majors and str(cuda) not in majors:
            message = f"the suite is for CUDA {cuda}, and {PIXI_LOCK} has cuda-version {majors[0]}"
            raise project.error_in(suite, message, f"write 'cuda: {{{majors[0]}: []}}'", "cuda")
        locked = [platform.python or "" for platform in candidates]
        asked = python and python.removeprefix("python").removeprefix("py")
        if asked and asked not in locked:
            raise InputError(
                f"suite '{suite}' has Python {locked[0]} from {PIXI_LOCK}, and not {python}",
                "leave out --python; if a CI job gives it, run `harness ci`",
            )
        return cls(project, LockId(suite, asked or locked[0], cuda))

    @property
    def name(self) -> str:
        """What pixi calls the environment."""
        return self.project.suite(self.lock_id.suite).pixi or ""

    @property
    def was_opened(self) -> bool:
        """Whether a run has had the environment installed, so that opening it is likely cheap."""
        return self._stamp_path.exists()

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Have pixi check the lock and install what differs. Other runs may share the result.

        Runs pass a gate one at a time, and one that has to change the environment first waits for
        those that use it.
        """
        candidates = _candidates(self.project, self.lock_id.suite)
        for platform in candidates:
            local.check_inside_checkout(self.project.root, platform)
        folder = self.project.state_dir() / "envs"
        folder.mkdir(exist_ok=True)

        def hold(file: IO[str], mode: int) -> None:
            try:
                fcntl.flock(file, mode | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"waiting for another run that uses the pixi environment '{self.name}'")
                fcntl.flock(file, mode)

        with (folder / f".pixi-{self.name}.use").open("a") as use:
            with (folder / f".pixi-{self.name}.gate").open("a") as gate:
                hold(gate, fcntl.LOCK_EX)
                ready = self._update(candidates, lambda: hold(use, fcntl.LOCK_EX), say)
                hold(use, fcntl.LOCK_SH)
            yield ready

    @property
    def _stamp_path(self) -> Path:
        """The stamp lies in pixi's folder, so that it goes when a checkout is cleaned."""
        return self.project.root / ".pixi" / "harness" / f"{self.name}.json"

    def _update(
        self, candidates: list[PixiPlatform], be_alone: Callable[[], None], say: Say
    ) -> ReadyEnv:
        root, before = self.project.root, _Stamp()
        with contextlib.suppress(OSError, msgspec.DecodeError):
            before = msgspec.json.decode(self._stamp_path.read_bytes(), type=_Stamp)
        digest = hashlib.sha256(pins.as_lock(candidates).text.encode()).hexdigest()[:16]
        compiled = bytecode.prefix(f"installed-pixi-{digest}")
        if before.lock != digest:
            be_alone()
            say(f"Installing the environment '{self.name}' of {PIXI_LOCK}")
        pixi.install(root, self.name)
        activation = pixi.activate(root, self.name)
        contents = read_contents(activation.prefix, self.name, candidates)
        self._check_pytest(contents)

        sources = local.source_digests(root, contents)
        builds = local.build_digests(sources, contents)
        if stale := [name for name in builds if builds[name] != before.builds.get(name)]:
            be_alone()
            say(f"Building {some(stale)}")
            pixi.rebuild(root, self.name, stale)
            contents = read_contents(activation.prefix, self.name, candidates)
            builds = local.build_digests(sources, contents)
            bytecode.forget_edited(compiled, contents.site)
        if (stamp := _Stamp(digest, builds)) != before:
            # Where pixi keeps its environments elsewhere, it does not keep its folder out of git.
            ignore = self._stamp_path.with_name(".gitignore")
            write_all({ignore: "*\n", self._stamp_path: msgspec.json.encode(stamp)})
        bytecode.forget_edited(compiled, root)
        return self._describe(activation, contents, compiled)

    def _check_pytest(self, contents: Contents) -> None:
        if "pytest" not in contents.versions:
            raise self.project.error_in(
                self.lock_id.suite,
                f"the pixi environment '{self.name}' has no pytest",
                "name an environment that has it, or add it to this one with `pixi add`",
                "pixi",
            )

    def _describe(
        self, activation: pixi.Activation, contents: Contents, compiled: Path
    ) -> ReadyEnv:
        warnings = activation.warnings
        if contents.foreign:
            foreign = some([f"{name} {contents.versions[name]}" for name in contents.foreign], 10)
            warnings += (
                f"the pixi environment '{self.name}' holds {foreign}, which pixi did not install; "
                f"`pixi clean --environment {self.name}` starts it afresh",
            )
        own_path = activation.variables.get("PYTHONPATH", "").split(os.pathsep)
        ours = {"PYTHONPATH": joined(cached_plugin(), *own_path), **bytecode.variables(compiled)}
        hidden = {**dict.fromkeys(activation.unset, ""), "PYTHONNOUSERSITE": "1"}
        return ReadyEnv(
            # Another commit's lock may have another Python.
            lock_id=replace(self.lock_id, python=contents.platform.python or ""),
            python=activation.prefix / "bin/python",
            version=contents.python,
            packages=contents.versions,
            sites=(contents.site,),
            variables=hidden | activation.variables | ours,
            blank=tuple(n for n, text in activation.variables.items() if not (text or n in ours)),
            lock=pins.as_lock([contents.platform]),
            lock_name=PIXI_LOCK,
            warnings=warnings,
        )


def _candidates(project: Project, suite: str) -> list[PixiPlatform]:
    """Return the locked platforms that pixi may choose here. Raise if there is none."""
    platforms = project.pixi_platforms(suite)
    if not (here := pins.for_this_machine(platforms)):
        locked = " and ".join(dict.fromkeys(platform.subdir for platform in platforms))
        raise MachineError(
            f"the pixi environment '{project.suite(suite).pixi}' is locked for {locked}, "
            f"and this machine is {this_subdir()}",
            f"use such a machine, or run `pixi workspace platform add {this_subdir()}`",
        )
    return here
