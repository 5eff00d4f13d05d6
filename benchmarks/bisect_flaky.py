"""How often a flaky test gets a wrong culprit, in seeded simulated worlds of 6 to 40 pins.

python benchmarks/bisect_flaky.py [WORLDS]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.worlds import World

RATES = [(0.3, 0.3), (0.5, 0.5), (0.3, 0.7), (0.3, 1), (0, 0.3), (0, 0.7)]


def wrong_culprits(count: int, rates: tuple[float, float], sign: str) -> int:
    """Count the worlds in which a test that fails at these rates gets a wrong culprit."""
    wrong = 0
    for seed in range(count):
        world = World(seed)
        truth = world.flaky(*rates)
        world.chance_shows, world.messages_vary = sign == "source", sign == "message"
        wrong += world.culprits(2 if sign == "repeat" else 1)["t"] not in (truth, set())
    return wrong


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 5000
    print(f"Wrong culprits in {count:,} worlds")
    print(
        "| Fails when good | When bad | Source shows it | Message varies | `--repeat 2` | No sign |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    for rates in RATES:
        cells = [wrong_culprits(count, rates, sign) for sign in ("source", "message", "repeat", "")]
        print(f"| {rates[0]:.0%} | {rates[1]:.0%} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
