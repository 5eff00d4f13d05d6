"""uv's settings, workspaces and sources, translated into the settings of a suite."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.markers import Marker

from harness.base.errors import InputError
from harness.config.requirements import holds_credential
from harness.init.other_tools.resolver import from_bounds, from_index, from_option
from harness.init.other_tools.translate import (
    SuiteSettings,
    as_list,
    find_folders,
    from_requirement,
    from_requirements,
    git_url,
    left_out,
    merge,
    note,
)
from harness.locks import normalise
from harness.locks.pyproject import Metadata, read_metadata, read_toml, tables_in
from harness.locks.requirements import marker_values

_BOUNDS = {"constraint-dependencies": "constraints", "override-dependencies": "overrides"}
#: These keys describe the project and steer no resolver. Other functions here read them.
_OF_THE_PROJECT = ("workspace", "sources", "package", "dev-dependencies", "default-groups")


def dev_dependencies(metadata: Metadata) -> SuiteSettings:
    """Return what `uv sync` installs for development, other than the group `dev`."""
    table = metadata.table("tool", "uv")
    given = table.get("default-groups")
    groups = metadata.table("dependency-groups") if given == "all" else as_list(given)
    listed = from_requirements(table.get("dev-dependencies"), "[tool.uv]")
    return merge([SuiteSettings(groups=tuple(map(str, groups))), listed])


@dataclass(frozen=True)
class Workspace:
    """The uv workspace of a project, which is the project alone if it is in none."""

    #: The folder in which `init` runs. All paths in the settings start there.
    root: Path
    #: The project at the top, whose settings hold for every member.
    top: Metadata

    @classmethod
    def of(cls, metadata: Metadata) -> "Workspace":
        """Find the workspace as uv does: in the project, or in the nearest project above it."""
        root = metadata.folder
        above = next((one for one in root.parents if (one / "pyproject.toml").is_file()), None)
        if above and metadata.pyproject and "workspace" not in metadata.table("tool", "uv"):
            with suppress(InputError):  # That file need have nothing to do with this project.
                if "." in (outer := cls(root, read_metadata(above))).member_folders:
                    return outer
        return cls(root, metadata)

    @cached_property
    def member_folders(self) -> list[str]:
        """The folders of the members, without the top."""
        table = self.top.table("tool", "uv", "workspace")
        found = find_folders(self.top.folder, table.get("members"), table.get("exclude"))
        return [self._from_root(self.top, name) for name in found if name != "."]

    def settings(self) -> SuiteSettings:
        """Translate the resolver's settings, and name each one that a suite can't have."""
        parts = []
        if isinstance(error := self._own_file, InputError):
            parts.append(note("uv.toml", f"all of it was left out, since {error.message}"))
        for where, table in self._tables():
            for key, value in table.items():
                if key in _BOUNDS:
                    parts.append(from_bounds(_BOUNDS[key], as_list(value), where))
                elif key == "index":
                    shared = (one for one in tables_in(value) if not one.get("explicit"))
                    parts += [_from_index(index, where) for index in shared]
                elif key not in (*_OF_THE_PROJECT, "pip") and value:
                    values = [str(one) for one in as_list(value)]
                    parts.append(from_option(key, values, f"`{key}`", where, self.root))
        return merge(parts)

    def sources(
        self, metadata: Metadata, names: Collection[str], chosen: SuiteSettings
    ) -> SuiteSettings:
        """Translate the sources of the packages in `names`, which the project requires.

        `chosen` has the extras and groups that the suite takes, since a source may be for one.
        """
        return merge(
            self._from_source(name, source, owner)
            for name, (owner, sources) in self._sources_for(metadata).items()
            if name in names
            for source in sources
            if _is_for(source, chosen)
        )

    def unused_sources(
        self, metadata: Metadata, names: Collection[str], chosen: SuiteSettings
    ) -> SuiteSettings:
        """Return a note on the project's own sources that `sources` passes over."""
        unused = [
            name
            for name, (owner, sources) in self._sources_for(metadata).items()
            if owner.folder == metadata.folder
            and not any("workspace" in source for source in sources)
            and not (name in names and any(_is_for(source, chosen) for source in sources))
        ]
        if not unused:
            return SuiteSettings()
        why = "since it is for a package, extra, group or system that the suite does not have"
        return note("[tool.uv.sources]", f"the source of {', '.join(unused)} was left out, {why}")

    @cached_property
    def _own_file(self) -> Mapping[str, Any] | InputError | None:
        """The contents of `uv.toml`, or why it can't be read. uv takes a newer TOML than Python."""
        path = self.top.folder / "uv.toml"
        try:
            return read_toml(path) if path.is_file() else None
        except InputError as error:
            return error

    def _tables(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Yield each table of settings that uv reads, after its name."""
        table, where = self.top.table("tool", "uv"), "[tool.uv]"
        if self._own_file is not None:
            # That file hides the table's settings, but `uv lock` still takes these from it.
            yield where, {key: table[key] for key in (*_BOUNDS, "index") if key in table}
            table, where = (
                {} if isinstance(self._own_file, InputError) else self._own_file,
                "uv.toml",
            )
        yield where, table
        if isinstance(table.get("pip"), Mapping):
            yield f"the table 'pip' of {where}", table["pip"]

    def _sources_for(
        self, metadata: Metadata
    ) -> dict[str, tuple[Metadata, list[Mapping[str, Any]]]]:
        """Return the sources of each package, with the project that gives them. Its own win."""
        return {
            name: (owner, sources)
            for owner in (self.top, metadata)
            for name, sources in owner.uv_sources.items()
        }

    def _from_source(self, name: str, source: Mapping[str, Any], owner: Metadata) -> SuiteSettings:
        where, marker = "[tool.uv.sources]", str(source.get("marker", ""))
        if "index" in source:
            tables = [owner.table("tool", "uv"), *(table for _, table in self._tables())]
            indexes = [index for table in tables for index in tables_in(table.get("index"))]
            if index := next((one for one in indexes if one.get("name") == source["index"]), None):
                scope = f"the index {source['index']} now serves any package, and not {name} alone"
                taken = _from_index(index, where)
                is_wider = taken.indexes and index.get("explicit")
                return merge([taken, note(where, scope)]) if is_wider else taken
        elif source.get("workspace") and (folder := self._member_named(name)):
            return SuiteSettings(folders=((folder, ()),))
        elif "path" in source:
            return SuiteSettings(folders=((self._from_root(owner, str(source["path"])), ()),))
        elif "git" in source and not holds_credential(str(source["git"])):
            return from_requirement(
                f"{name} @ {git_url(str(source['git']), source)}", where, marker
            )
        elif "url" in source and not holds_credential(str(source["url"])):
            inner = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
            return from_requirement(f"{name} @ {source['url']}{inner}", where, marker)
        return note(where, f"the source of {name} was left out, so it comes from the index")

    def _member_named(self, name: str) -> str | None:
        folders = [self._from_root(self.top, "."), *self.member_folders]
        return next((one for one in folders if read_metadata(self.root / one).name == name), None)

    def _from_root(self, owner: Metadata, path: str) -> str:
        return os.path.relpath(owner.folder / path, self.root)


def _from_index(index: Mapping[str, Any], where: str) -> SuiteSettings:
    what = f"the index {index['name']}" if "name" in index else "an index"
    if index.get("format") == "flat":
        return from_option("find-links", [], what, where, Path())
    replaces = bool(index.get("default") and not index.get("explicit"))
    taken = from_index(str(index.get("url", "")), what, where, replaces=replaces)
    if taken.indexes and "exclude-newer" in index:
        return merge([taken, left_out(where, f"`exclude-newer` of {what}", "constraints")])
    return taken


def _is_for(source: Mapping[str, Any], chosen: SuiteSettings) -> bool:
    """Say whether a source holds on Linux for some Python, with the suite's extras and groups."""
    for key, names in (("extra", chosen.extras), ("group", chosen.groups)):
        if key in source and normalise(str(source[key])) not in map(normalise, names):
            return False
    text = str(source.get("marker", ""))
    # A marker can tell apart only the Pythons that it names, and those beside them.
    minors = {
        int(minor) + step for minor in ["12", *re.findall(r"3\.(\d+)", text)] for step in (-1, 0, 1)
    }
    try:
        return not text or any(Marker(text).evaluate(marker_values(f"3.{m}")) for m in minors)
    except (ValueError, KeyError):
        return False
