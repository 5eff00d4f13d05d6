"""One comparison of two ends, from its request to its result."""

from dataclasses import replace

from harness.bench.result import Bench
from harness.bisect.bisection import open_search
from harness.bisect.request import BisectRequest
from harness.bisect.slower.pair import Pair
from harness.envs.env import Say


def bench(request: BisectRequest, say: Say) -> Bench:
    """Time today's benchmarks at both ends. No timing is taken over from an earlier command."""
    assert request.slower, "the request is not about time"
    with open_search(replace(request, fresh=True), say) as (ready, runner, commit):
        pair = Pair(ready, runner, commit)
        tests = pair.compare()
    lock_id, gpus = runner.workspace.lock_id, pair.environment.gpus
    return Bench(
        suite=lock_id.suite,
        python=lock_id.python,
        cuda=lock_id.cuda,
        gpu=gpus[0].name if gpus else "",
        against=request.good.label,
        candidate=request.bad.label,
        threshold=request.slower.threshold,
        trials=pair.processes,
        tests=tests,
        notes=tuple(pair.sides.notes),
    )
