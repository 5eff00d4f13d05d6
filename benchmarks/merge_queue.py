"""The merge queue against a forge's double: safety under faults, and pipelines used.

python benchmarks/merge_queue.py [--forge gitlab|github] [--seeds N] [--http]
"""

import argparse
import contextlib
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.forge.fixtures import SCENES
from tests.support.forge.simulation import Simulation, pipelines_for_a_full_queue

REQUESTS = 200


@contextlib.contextmanager
def new_scene(kind, http, **settings):
    """Yield a fresh project on the double, over HTTP or in memory."""
    files = kind.project_files(pythons=["3.12"], **settings)
    with (
        tempfile.TemporaryDirectory() as folder,
        kind.over_http(Path(folder), files)
        if http
        else contextlib.nullcontext(kind.in_memory(files)) as scene,
    ):
        yield scene


def pipelines(kind, seed, http, **settings):
    """Return how many pipelines it takes to empty a full queue."""
    with new_scene(kind, http, **settings) as scene:
        return pipelines_for_a_full_queue(scene, seed, REQUESTS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forge", choices=SCENES, default="gitlab")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--http", action="store_true", help="over HTTP and real git; slow")
    args = parser.parse_args()
    kind, seeds, events = SCENES[args.forge], range(1, args.seeds + 1), Counter()
    for seed in seeds:
        with new_scene(kind, args.http) as scene:
            if seed % 2 == 0:
                scene.use_own_token()
            events += Simulation(scene, seed, REQUESTS).run().events
    print(f"{len(seeds)} x {REQUESTS} requests, and every check held: {dict(events)}", flush=True)

    alone = pipelines(kind, 1, http=False, batch_size=1)
    used = [pipelines(kind, seed, args.http) for seed in seeds]
    print(
        f"A full queue, 5% bad: one at a time {alone} pipelines; batched {min(used)} to {max(used)}"
    )
    print(f"ratio: mean {mean(used) / alone:.2f}, worst {max(used) / alone:.2f}")


if __name__ == "__main__":
    main()
