"""What a comparison found. `bench.json` is a `Bench`; fields may be added, never changed."""

from msgspec import Struct

from harness.base.errors import Exit
from harness.bisect.result import Benchmark

FORMAT = 1


class Bench(Struct, frozen=True, kw_only=True):
    """The verdicts on one suite's benchmarks, between two sides on one machine."""

    format: int = FORMAT
    suite: str
    #: The minor version.
    python: str
    cuda: int | None = None
    #: The name of the GPU, if the suite has one.
    gpu: str = ""
    #: The labels of the old side and of the new one.
    against: str
    candidate: str
    #: In percent.
    threshold: float
    #: The number of processes that were run.
    trials: int
    tests: tuple[Benchmark, ...]
    notes: tuple[str, ...] = ()

    @property
    def exit_code(self) -> Exit:
        """The exit code, which is 1 if a benchmark is slower or fails on the new side alone."""
        if any(one.is_red for one in self.tests):
            return Exit.CODE
        return Exit.OK if any(one.ratio for one in self.tests) else Exit.INPUT
