"""The oracle that runs the bad end's code on mixes of the two ends' pins."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from harness.base.text import count
from harness.bisect.oracles.mixer import Mixer
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.upstream import Upstream, as_pin
from harness.bisect.search.boundary import Boundary
from harness.bisect.search.oracle import Observation
from harness.bisect.search.pins import Pins, Sides, changed
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.trial import Trial

#: A trial's label names the pins that differ from the nearer end, if they are at most this many.
_MAX_NAMED_PINS = 3


class PinOracle:
    """An `Oracle` of real packages. The mixer makes the environments, and upstream lists releases.

    The methods without a docstring are those of the protocol.
    """

    def __init__(
        self,
        runner: TrialRunner,
        mixer: Mixer,
        upstream: Upstream,
        ends: Sides,
        bad_end: TrialRequest,
        suspect: Callable[[str, Boundary], None],
    ) -> None:
        """Every trial is like `bad_end` but for its pins."""
        self.runner, self.mixer, self.upstream = runner, mixer, upstream
        self.ends, self.bad_end, self._suspect = ends, bad_end, suspect
        #: The symptom of each test. The caller adds it before it searches for that test.
        self.symptoms: dict[str, Symptom] = {}

    def trial(self, pins: Pins, attempt: int = 0, *, required: bool = False) -> Trial:
        """Return the trial of some pins, as `TrialRunner.get` does."""
        return self.runner.get(self.request(pins), attempt, required=required)

    def request(self, pins: Pins) -> TrialRequest:
        """Return the request for a trial of some pins."""
        lock, label = partial(self.mixer.lock, pins), partial(self._label, pins)
        return replace(self.bad_end, pins=pins, lock=lock, label=label)

    def nearest(self, pins: Pins, fixed: Collection[str]) -> Pins | None:
        return self.mixer.nearest(pins, fixed)

    def order(self, names: Collection[str]) -> list[str]:
        return self.mixer.order(names)

    def between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        return self.upstream.between(name, good, bad)

    def within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        return self.upstream.within(name, good, bad)

    def observe(self, test: str, pins: Pins, attempt: int) -> Observation:
        return self.symptoms[test].observe(self.trial(pins, attempt))

    def suspect(self, test: str, boundary: Boundary) -> None:
        self._suspect(test, boundary)

    def _label(self, pins: Pins) -> str:
        """Describe some pins by how they differ from the nearer end."""
        from_good, from_bad = changed(pins, self.ends.good), changed(pins, self.ends.bad)
        end, differing = (
            ("good", from_good) if len(from_good) < len(from_bad) else ("bad", from_bad)
        )
        # To order any names, both ends are installed, which an end's own label must not need.
        names = self.order(differing) if differing else []
        if len(names) > _MAX_NAMED_PINS:
            return f"the good end with {count(len(from_good), 'pin')} moved"
        moved = [
            f"{name} {as_pin(name, pins[name]).label}" if name in pins else f"no {name}"
            for name in names
        ]
        return f"the {end} end with {', '.join(moved)}" if moved else f"the {end} end"
