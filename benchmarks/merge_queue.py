"""The merge queue against the GitLab double: safety under faults, and pipelines used.

python benchmarks/merge_queue.py [--seeds N] [--http]
"""

import argparse
import contextlib
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.forge.simulation import Simulation, pipelines_for_a_full_queue
from tests.support.gitlab.scene import in_memory, over_http, project_files

REQUESTS = 200


@contextlib.contextmanager
def new_scene(http, **settings):
    """Yield a fresh project on the double, over HTTP or in memory."""
    files = project_files(pythons=["3.12"], **settings)
    with (
        tempfile.TemporaryDirectory() as folder,
        over_http(Path(folder), files)
        if http
        else contextlib.nullcontext(in_memory(files)) as scene,
    ):
        yield scene


def pipelines(seed, http, **settings):
    """Return how many pipelines it takes to empty a full queue."""
    with new_scene(http, **settings) as scene:
        return pipelines_for_a_full_queue(scene, seed, REQUESTS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--http", action="store_true", help="over HTTP and real git; slow")
    args = parser.parse_args()
    seeds, events = range(1, args.seeds + 1), Counter()
    for seed in seeds:
        with new_scene(args.http) as scene:
            events += Simulation(scene, seed, REQUESTS).run().events
    print(f"{len(seeds)} x {REQUESTS} requests, and every check held: {dict(events)}", flush=True)

    alone = pipelines(1, http=False, batch_size=1)
    used = [pipelines(seed, args.http) for seed in seeds]
    print(
        f"A full queue, 5% bad: one at a time {alone} pipelines; batched {min(used)} to {max(used)}"
    )
    print(f"ratio: mean {mean(used) / alone:.2f}, worst {max(used) / alone:.2f}")


if __name__ == "__main__":
    main()
