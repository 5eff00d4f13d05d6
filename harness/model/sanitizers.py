"""The sanitizers that a run can be made under, and what one of them has found."""

from enum import StrEnum

from msgspec import Struct


class Sanitizer(StrEnum):
    """A value of `--sanitize`. The four checks are tools of NVIDIA's compute-sanitizer."""

    NONE = "none"
    GUARD = "guard"
    MEMCHECK = "memcheck"
    INITCHECK = "initcheck"
    RACECHECK = "racecheck"
    SYNCCHECK = "synccheck"
    ALL = "all"

    @property
    def tools(self) -> tuple["Sanitizer", ...]:
        """Return the tools that a run in this mode goes through, in their order."""
        if self is Sanitizer.ALL:
            return tuple(one for one in Sanitizer if one not in (Sanitizer.NONE, Sanitizer.ALL))
        return () if self is Sanitizer.NONE else (self,)

    @property
    def needs_compute_sanitizer(self) -> bool:
        """Say whether the mode needs NVIDIA's program, and so is many times slower."""
        return self not in (Sanitizer.NONE, Sanitizer.GUARD)

    def includes(self, other: "Sanitizer") -> bool:
        """Say whether a run in this mode looks for all that a run in the other mode does."""
        return set(other.tools) <= set(self.tools)


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    """A memory bug that a sanitizer has seen. What is not known of it is left empty."""

    tool: Sanitizer
    #: What went wrong, in words like `write past the end`.
    kind: str
    #: The bytes of the array, and the Python line that made it, as `path:line`.
    size: int | None = None
    made_at: str = ""
    #: The kernel, its source as `file:line`, and the thread as `thread (1,0,0) of block (3,0,0)`.
    kernel: str = ""
    line: str = ""
    thread: str = ""
    #: The text of that line, for a kernel that CuPy has generated and that has no file of its own.
    source: str = ""

    @property
    def headline(self) -> str:
        """Return what the findings of one cause have in common."""
        return f"{self.kind} in the kernel {self.kernel}" if self.kernel else self.kind

    @property
    def facts(self) -> list[str]:
        """Return lines on the array, the kernel and its source, as far as they are known."""
        lines = []
        if self.size is not None:
            made = f", made at {self.made_at}" if self.made_at else ""
            lines.append(f"Array:  {self.size:,} bytes{made}")
        if self.kernel:
            lines.append(
                f"Kernel: {', '.join(filter(None, [self.kernel, self.line, self.thread]))}"
            )
        if self.source:
            lines.append(f"Line:   {self.source}")
        return lines
