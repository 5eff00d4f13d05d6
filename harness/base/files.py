"""Reading text as people save it, writing it atomically, and where caches live."""

import codecs
import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import HarnessError, InputError, MachineError

MAX_TEXT_BYTES = 16 * 2**20

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_MACHINE_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.ENOMEM}


@dataclass(frozen=True)
class Text:
    """A file's text with plain newlines, and what it takes to save it the way it was saved."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        return self.mark + text.replace("\n", self.newline).encode(self.encoding)


def decode(data: bytes, name: str) -> Text:
    mark, encoding = next(
        ((mark, encoding) for mark, encoding in _MARKS if data.startswith(mark)),
        (b"", _unmarked_encoding(data)),
    )
    body = data[len(mark) :]
    fix = "save the file as UTF-8"
    try:
        text = body.decode(encoding)
    except UnicodeDecodeError as error:
        line = body[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"byte 0x{body[error.start]:02x} is not valid {encoding.upper()}"
        raise InputError(f"{name}:{line}: {cause}", fix) from None
    if "\0" in text:
        line = text[: text.index("\0")].count("\n") + 1
        raise InputError(f"{name}:{line}: a NUL byte, so this is not a text file", fix)
    newline = "\r\n" if "\r\n" in text else "\n"
    return Text(text.replace("\r\n", "\n").replace("\r", "\n"), encoding, mark, newline)


def _unmarked_encoding(data: bytes) -> str:
    """UTF-16 without a mark shows as a NUL beside each of the first two characters."""
    nuls = [byte == 0 for byte in data[:4]]
    if nuls == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if nuls == [True, False, True, False] else "utf-8"


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            too_big = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_big else file.read(limit + 1)
    except OSError as error:
        raise file_error(error, path) from None
    if too_big or len(data) > limit:
        raise InputError(
            f"{shown(path)} is larger than the limit of {limit / 2**20:g} MiB",
            "check that this is the right file",
        )
    return data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), shown(path)).text


def write_atomic(path: Path, content: str | bytes) -> None:
    write_all({path: content})


def write_all(contents: Mapping[Path, str | bytes]) -> None:
    """Replace several files. None is replaced until all have been written in full."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            target = path.resolve()  # write through a link, not over it
            staged[target] = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
            try:
                _stage(staged[target], target, content)
            except OSError as error:
                raise file_error(error, path) from None
        for target, temporary in staged.items():
            temporary.replace(target)
    finally:
        for temporary in staged.values():
            if temporary.exists():
                temporary.unlink()


def _stage(temporary: Path, target: Path, content: str | bytes) -> None:
    if target.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary.write_bytes(content.encode() if isinstance(content, str) else content)
    if target.exists():
        temporary.chmod(target.stat().st_mode)


def file_error(error: OSError, path: Path | None = None) -> HarnessError:
    """A full or failing disk is the machine's problem; a wrong path is the input's."""
    where = path or (Path(os.fsdecode(error.filename)) if error.filename else None)
    cause = error.strerror or str(error)
    message = f"{shown(where)}: {cause}" if where else cause
    if error.errno in _MACHINE_ERRNOS or where is None:
        return MachineError(message, "check the disks of the project, the cache and TMPDIR")
    return InputError(message, "check the path and its permissions")


def shown(path: Path) -> str:
    """A path as messages spell it: relative, when it is under the working directory."""
    try:
        return str(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)


def cache_dir() -> Path:
    """Kernels, bytecode and timings, shared by all projects. It is safe to delete."""
    if chosen := os.environ.get("HARNESS_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("gpu-regression-harness")
