"""Which pins: bring a good and a bad environment as close together as they will come."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from harness.bisect.search.binary import steps_for
from harness.bisect.search.evidence import Witness
from harness.bisect.search.oracle import Answer, Lab, Pins, changed, mix, with_pin

#: Mixes in a row that may fail in other ways before the pins are taken to be inseparable.
MAX_DETOURS = 24


@dataclass(frozen=True)
class Sides:
    """Two environments, as they really were in trials that came out good and bad."""

    good: Pins
    bad: Pins

    @property
    def names(self) -> set[str]:
        return changed(self.good, self.bad)

    def moved(self, pins: Pins, answer: Answer) -> "Sides":
        if answer is Answer.GOOD:
            return Sides(pins, self.bad)
        return Sides(self.good, pins) if answer is Answer.BAD else self


def narrow(witness: Witness, sides: Sides, suspects: Collection[str]) -> Sides:
    """Move whole pins from one side to the other, until one is left or the rest won't part.

    Only `suspects` are worth a trial: the others just come along with some release.
    """
    while True:
        detours = 0
        for pins in _mixes(witness.lab, sides, suspects):
            answer = witness.ask(pins)
            if answer.is_known:
                sides = sides.moved(pins, answer)
                break
            detours += answer is Answer.OTHER
            if detours == MAX_DETOURS:
                return sides
        else:
            return sides


def _mixes(lab: Lab, sides: Sides, suspects: Collection[str]) -> Iterator[Pins]:
    """Consistent environments strictly between the sides, the most telling first."""
    names = lab.order(sides.names.intersection(suspects))
    even = 2 ** steps_for(len(names)) // 2
    uneven: list[Pins] = []
    seen: list[Pins] = []
    for count, part in enumerate(_parts(names)):
        pins = lab.nearest(mix(sides.good, sides.bad, part), part)
        if pins is not None and pins not in seen:
            seen.append(pins)
            left = max(
                len(changed(pins, side).intersection(suspects)) for side in (sides.good, sides.bad)
            )
            if left <= even:
                yield pins
            elif left < len(names):
                uneven.append(pins)
        # The resolver may have forced pins along. Asking it is cheaper than a wasted trial.
        if count >= _CUTS_TO_TRY and uneven:
            yield from uneven
            uneven.clear()
    yield from uneven


_CUTS_TO_TRY = 6


def _parts(names: Sequence[str]) -> Iterator[Sequence[str]]:
    """Each half, then ever smaller slices and all but those slices."""
    if len(names) < 2:
        return
    size = (len(names) + 1) // 2
    yield names[:size]
    yield names[size:]
    if size > 1:
        yield names[: size - 1]
        yield names[size + 1 :] or names[-1:]
    while size > 1:
        size = (size + 1) // 2
        for start in range(0, len(names), size):
            yield names[start : start + size]
            yield [*names[:start], *names[start + size :]]


def loosen(witness: Witness, sides: Sides, suspects: Collection[str]) -> Sides:
    """Among pins that won't part, try each follower as far as its leader lets it go.

    boto3 allows a range of botocore. If the answer changes within it, botocore is to blame.
    """
    lab = witness.lab
    for name in lab.order(sides.names.intersection(suspects))[1:]:
        releases = lab.between(name, sides.good.get(name), sides.bad.get(name))
        for side, route in ((sides.bad, releases[::-1]), (sides.good, releases)):
            if pins := _farthest(lab, side, name, route):
                sides = sides.moved(pins, witness.ask(pins))
                if sides.names == {name}:
                    return sides
                # What is left of its range has changed.
                if name not in sides.names:
                    break
    return sides


def _farthest(lab: Lab, side: Pins, name: str, route: Sequence[str]) -> Pins | None:
    """`side` with one package as far along `route` as it goes while no other pin moves."""
    found, low, high = None, -1, len(route)
    while high - low > 1:
        point = 0 if low < 0 else (low + high) // 2  # most followers are pinned exactly
        wanted = with_pin(side, name, route[point])
        if lab.nearest(wanted, wanted) == wanted:
            found, low = wanted, point
        else:
            high = point
    return found
