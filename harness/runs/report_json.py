"""Writing and reading `report.json`, which holds one run or the runs that were merged.

The report of one run is its `Run`, field by field. A merged report has the keys that every report
promises to scripts, and each `Run` in full under `runs`. Reports of the first release stay
readable.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.base.errors import Exit, InputError
from harness.base.files import read_bytes, shown
from harness.base.text import label
from harness.model import FORMAT, Problem, Result, Run

MAX_REPORT_BYTES = 2**30

# This is how the first release worded the ledger's warnings. It describes reports that have
# already been written, so it must not follow a change of today's wording.
_FIRST_RELEASE_LEDGER_WARNING = re.compile(
    r": this entry expired on | matches no test|harness broken check"
)


class Report(NamedTuple):
    """The content of one `report.json`."""

    runs: list[Run]
    #: A merge wrote it, so its runs are copies of those in other reports.
    is_merged: bool


class _Head(Struct):
    """The keys that say how to read the rest of a report."""

    format: int
    #: Only a merged report has this.
    runs: list[msgspec.Raw] | None = None


def encode(value: object) -> bytes:
    """Return a value as one line of JSON in UTF-8.

    A name that was not UTF-8 holds lone surrogates, each of which is written as `?`.
    """
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
        return text.encode(errors="replace") + b"\n"


def encode_merged(runs: Mapping[str, Run], exit_code: Exit) -> bytes:
    """Return the merged report of some named runs. Its `environment` has what they all share."""
    first, *others = (msgspec.to_builtins(run.environment) for run in runs.values())
    shared = {
        key: value for key, value in first.items() if all(other[key] == value for other in others)
    }
    return encode(
        {
            "format": FORMAT,
            "exit_code": exit_code,
            "environment": shared,
            "tests": [
                {"id": test.id, "outcome": test.outcome, "verdict": test.verdict, "run": name}
                for name, run in runs.items()
                for test in run.tests
            ],
            "names": list(runs),
            "runs": list(runs.values()),
        }
    )


def smaller_reports(run: Run, cause: Problem) -> Iterator[Run]:
    """Yield ever smaller versions of a run, for a disk that has no room for all of it.

    The details go first, then the green tests, and then the red ones. Each version has `cause`
    among its problems, so none can be taken for green.
    """
    problems = [replace(problem, details="") for problem in run.problems]
    note = replace(cause, message=f"{cause.message}; details were left out of this report")
    bare = replace(
        run,
        environment=replace(run.environment, lock_text=""),
        problems=(*problems, note),
        plugin_summary="",
        tests=tuple(Result(test.id, test.outcome, test.verdict) for test in run.tests),
    )
    yield bare
    red = tuple(test for test in bare.tests if not test.verdict.is_green)
    for tests in (red, red[:10], ()):
        left_out = f"{len(run.tests) - len(tests):,} of {len(run.tests):,} tests were left out"
        note = replace(cause, message=f"{cause.message}; {left_out} of this report")
        yield replace(
            bare,
            environment=replace(bare.environment, packages={}, drift=(), variables={}),
            problems=(*problems, note),
            warnings=(),
            ledger_warnings=(),
            filtered=True,
            shard=run.shard and replace(run.shard, elsewhere=()),
            tests=tests,
        )


def read_report(path: Path) -> Report:
    """Read one report. Raise `InputError` if it is damaged, too large or of another format."""
    return _parse(read_bytes(path, MAX_REPORT_BYTES), path)


def read_zip(path: Path, file_name: str) -> dict[Path, Report]:
    """Read each report that is called `file_name` in a zip of artifacts, by its path in the zip."""
    import zipfile
    import zlib

    fix = "download the artifacts again, or unpack them and name the folder"
    try:
        with zipfile.ZipFile(path) as archive:
            members = {path / info.filename: info for info in archive.infolist()}
            found = {member: info for member, info in members.items() if member.name == file_name}
            if not found:
                raise InputError(f"there is no {file_name} in {shown(path)}", fix)
            if sum(info.file_size for info in found.values()) > MAX_REPORT_BYTES:
                raise InputError(f"the reports in {shown(path)} exceed the limit of 1 GiB", fix)
            return {member: _parse(archive.read(info), member) for member, info in found.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{shown(path)} can't be unpacked: {error}", fix) from None


def _parse(data: bytes, path: Path) -> Report:
    try:
        # A shell may have saved the report in another encoding. Plain UTF-8 is never copied.
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        head = msgspec.json.decode(data, type=_Head)
        if head.format != FORMAT:
            raise InputError(
                f"{shown(path)} has format {head.format}, and this harness reads format {FORMAT}",
                "use the version of the harness that wrote it",
            )
        runs = [msgspec.json.decode(run, type=Run) for run in head.runs or [msgspec.Raw(data)]]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            label(f"{shown(path)} is not a report of a run: {error}"),
            "name a report.json that the harness wrote, and check that it was copied in full",
        ) from None
    return Report(runs, is_merged=bool(head.runs))


def ledger_warnings_of(run: Run) -> tuple[str, ...]:
    """Return those of a run's warnings that came from the ledger, whichever release wrote it."""
    if run.ledger_warnings is None:
        return _migrate_first_release_ledger_warnings(run)
    return run.ledger_warnings


def _migrate_first_release_ledger_warnings(run: Run) -> tuple[str, ...]:
    """Find the ledger's warnings by their wording, since the first release did not record them."""
    return tuple(filter(_FIRST_RELEASE_LEDGER_WARNING.search, run.warnings))
