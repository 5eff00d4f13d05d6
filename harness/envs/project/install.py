"""Building and installing the project under test, while recording what the build reads."""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from harness import uv
from harness.base import process
from harness.base.errors import InputError
from harness.envs import bytecode, packages
from harness.envs.project import editable, inputs
from harness.envs.project.build import ProjectBuild
from harness.envs.project.built import BuiltProject, slot_folder
from harness.envs.project.copying import copy_sources
from harness.envs.project.inputs import RECORD_NAME
from harness.envs.project.recorder import Recorder, drop_doubtful_bytecode
from harness.envs.project.tracing import trace
from harness.envs.project.tree import Tree
from harness.envs.project.wheel import suite_paths
from harness.locks.errors import Unbuildable

#: This prints the file that each module named in its arguments would be imported from.
_ORIGINS = """
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in specs.items() if spec and spec.origin}))
"""


def install_project(
    build: ProjectBuild, python: Path, site: Path, indexes: uv.Indexes
) -> BuiltProject:
    """Build the project, install it into an environment, and save the record of its inputs there.

    The environment must have the lock's pins, and no earlier copy of the project.
    """
    sources, home = build.sources, slot_folder(python.parents[1], build.slot)
    shutil.rmtree(home, ignore_errors=True)
    bytecode.forget_bytecode(home)
    before = packages.scan([site]).keys()
    try:
        try:
            recorder = _run_build(build, python, indexes)
        except uv.Refusal:
            # Where setuptools guesses the packages, it refuses a second folder, even of reports.
            if not (sources.discovers_packages and (stray := sources.ignored_beside_packages())):
                raise
            recorder = _run_build(build, python, indexes, leave_out=stray)
    except uv.Refusal as refusal:
        fix = "correct its build, or the suite's 'project'"
        raise Unbuildable(
            f"{build.label} can't be built: {refusal}", fix, refusal=refusal
        ) from None
    name, package = _installed(build, site, before)
    live: dict[Path, str] = {}
    tests, hint = suite_paths(build.project, build.lock_id.suite), ""
    if not build.spec.editable:
        hint = editable.prefer_installed(package, build.slot, tests)
    elif build.from_wheel:
        live = editable.redirect(package, sources, build.slot, home / "built", tests)
        hint = editable.hint_on_built_files(home / "built", set(live.values()))
    inputs.save(home / RECORD_NAME, recorder.record(live))
    return BuiltProject(build.key(sources.compiled), name, sources.compiled, hint)


def check_imports(build: ProjectBuild, python: Path, site: Path) -> None:
    """Raise an error if importing the project would give a module of one of the pins.

    The tests would otherwise pass against that module.
    """
    modules = list(build.sources.packages())
    answer = process.run([python, "-I", "-B", "-c", _ORIGINS, *modules], cwd=Path("/"))
    if answer.code:
        raise InputError(f"the project can't be imported: {answer.stderr.strip()[-2000:]}")
    others = {n: p for n, p in packages.scan([site]).items() if n in build.lock.pins}
    owners = {str(site / row[0]): n for n, p in others.items() for row in p.record()}
    for module, origin in json.loads(answer.stdout.splitlines()[-1]).items():
        if origin in owners:
            raise InputError(
                f"`import {module}` would give the pin {owners[origin]}, and not the project",
                f"remove what requires {owners[origin]} from suite '{build.lock_id.suite}'",
            )


def _run_build(
    build: ProjectBuild, python: Path, indexes: uv.Indexes, leave_out: Collection[str] = ()
) -> Recorder:
    """Have uv build and install the project once, and return what was seen of it."""
    sources = build.sources
    tree = Tree(sources.top, build.project.root.resolve(), build.spec.exclude)
    with uv.scratch() as folder:
        recorder, source = Recorder(build, tree, folder / "tree"), sources.metadata.folder
        if build.from_wheel:
            source = copy_sources(sources, tree, recorder.copy, leave_out)
        drop_doubtful_bytecode(tree, recorder.folders)
        with trace(recorder.folders_to_watch(), growing=f"{recorder.copy}/") as recorder.trace:
            uv.install_project(
                python,
                source,
                folder,
                indexes,
                name=sources.metadata.name,
                editable=not build.from_wheel,
                build_requires=sources.metadata.build_requires,
                build_pins=build.build_pins(sources.compiled)
                if build.spec.build_isolation
                else None,
                variables=_variables(folder, build.variables),
            )
    return recorder


def _variables(scratch: Path, of_suite: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of a build, which tell its tools to reuse nothing that they find."""
    settings = scratch / "setuptools.cfg"
    settings.write_text("[build]\nforce = 1\n[build_ext]\nforce = 1\n")
    ours = {"DIST_EXTRA_CONFIG": str(settings), "CYTHON_FORCE_REGEN": "1"}
    variables = {name: value for name, value in ours.items() if name not in os.environ}
    # Bytecode that is kept elsewhere would hide which of the project's modules the build imports.
    return variables | {"PYTHONPYCACHEPREFIX": "", **of_suite}


def _installed(
    build: ProjectBuild, site: Path, before: Collection[str]
) -> tuple[str, packages.InstalledPackage]:
    """Return the name and the package of the project: the only one that was not there before."""
    extra = [pair for pair in packages.scan([site]).items() if pair[0] not in before]
    if len(extra) != 1:
        message = f"{build.lock_id.path} pins a release of the project under test"
        raise InputError(message, "harness lock")
    return extra[0]
