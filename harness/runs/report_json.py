"""`report.json`: one run, or the runs that `harness report` merged."""

import codecs
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.base.errors import Exit, InputError
from harness.base.files import decode, read_bytes, shown
from harness.base.text import label
from harness.model import FORMAT, Problem, Result, Run

MAX_REPORT_BYTES = 2**30


class _Head(Struct):
    format: int
    #: Only in a merged report.
    runs: list[msgspec.Raw] | None = None


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:  # a lone surrogate, from a name that was not UTF-8
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
        return text.encode(errors="replace") + b"\n"


def encode_merged(runs: Mapping[str, Run], exit_code: Exit) -> bytes:
    """The promised keys for any reader, and under `runs` all that is known."""
    first, *others = (msgspec.to_builtins(run.environment) for run in runs.values())
    shared = {key: value for key, value in first.items() if all(o[key] == value for o in others)}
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


def read_report(path: Path) -> tuple[list[Run], bool]:
    """The runs in a report, and whether `harness report` wrote it."""
    return _parse(read_bytes(path, MAX_REPORT_BYTES), path)


def read_reports(path: Path, member: str) -> list[tuple[Path, tuple[list[Run], bool]]]:
    """The one report at `path`, or each file named `member` in a zip of artifacts."""
    if path.suffix.lower() != ".zip":
        return [(path, read_report(path))]
    import zipfile
    import zlib

    fix = "download the artifacts again, or unpack them and name the folder"
    try:
        with zipfile.ZipFile(path) as archive:
            found = {path / info.filename: info for info in archive.infolist()}
            found = {name: info for name, info in found.items() if name.name == member}
            if not found:
                raise InputError(f"there is no {member} in {shown(path)}", fix)
            if sum(info.file_size for info in found.values()) > MAX_REPORT_BYTES:
                raise InputError(f"the reports in {shown(path)} exceed the limit of 1 GiB", fix)
            return [(name, _parse(archive.read(info), name)) for name, info in found.items()]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{shown(path)} can't be unpacked: {error}", fix) from None


def _parse(data: bytes, path: Path) -> tuple[list[Run], bool]:
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = decode(data, shown(path)).text.encode()
    try:
        head = msgspec.json.decode(data, type=_Head)
        if head.format != FORMAT:
            raise InputError(
                f"{shown(path)} has format {head.format}, and this harness reads format {FORMAT}",
                "use the version of the harness that wrote it",
            )
        runs = [msgspec.json.decode(each, type=Run) for each in head.runs or [msgspec.Raw(data)]]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            label(f"{shown(path)} is not a report of a run: {error}"),
            "name a report.json that the harness wrote, and check that it was copied in full",
        ) from None
    return runs, bool(head.runs)


def smaller_reports(run: Run, cause: Problem) -> Iterator[Run]:
    """Ever less of a run, for a disk that has no room for it. None can be taken for green."""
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
            filtered=True,
            shard=run.shard and replace(run.shard, elsewhere=()),
            tests=tests,
        )
