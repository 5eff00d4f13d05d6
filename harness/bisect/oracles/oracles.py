"""The two real worlds of the searches: mixes of pins, and the project's own commits."""

from collections.abc import Collection, Sequence
from functools import cache, partial

from harness.base.errors import InputError
from harness.base.text import count
from harness.bisect.ends import lock_at
from harness.bisect.oracles import history
from harness.bisect.oracles.flakiness import shows_chance
from harness.bisect.oracles.mixer import Mixer, pins_of
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.upstream import Upstream, as_pin
from harness.bisect.search.oracle import Answer, Pins, Sight, changed
from harness.bisect.search.packages import Sides
from harness.model import test_ids
from harness.trials.trials import Setup, Trials

#: The one name in the pins of a `CommitLab`, and its value for the working tree.
PROJECT, WORKING_TREE = "(project)", "working tree"


class PinLab:
    """The code of the bad end, on mixes of the two ends' pins."""

    def __init__(
        self, trials: Trials, mixer: Mixer, upstream: Upstream, ends: Sides, commit: str | None
    ) -> None:
        self.trials, self.mixer, self.upstream = trials, mixer, upstream
        self.ends, self.commit = ends, commit
        self.symptoms: dict[str, Symptom] = {}
        self.nearest, self.order = mixer.nearest, mixer.order
        self.between, self.within = upstream.between, upstream.within
        self._by_chance = cache(lambda test: shows_chance(trials.workspace.code(commit).root, test))

    def by_chance(self, test: str) -> bool:
        return self._by_chance(test_ids.function_of(test))

    def setup(self, pins: Pins) -> Setup:
        return Setup(self.commit, pins, partial(self.mixer.lock, pins), partial(self._label, pins))

    def see(self, test: str, pins: Pins, attempt: int) -> Sight:
        return self.symptoms[test].sight(self.trials.get(self.setup(pins), attempt))

    def _label(self, pins: Pins) -> str:
        sides = {"bad": self.ends.bad, "good": self.ends.good}
        side = min(sides, key=lambda side: len(changed(pins, sides[side])))
        names = self.order(changed(pins, sides[side]))
        if len(names) > 3:
            return f"the good end with {count(len(changed(pins, self.ends.good)), 'pin')} moved"
        moved = [f"{n} {as_pin(n, pins[n]).label}" if n in pins else f"no {n}" for n in names]
        return f"the {side} end" + (f" with {', '.join(moved)}" if moved else "")


class CommitLab:
    """Each commit with its own lock. The bad end may be the working tree."""

    def __init__(self, pins: PinLab, bad: str, head: str) -> None:
        self._pins, self._bad, self._head = pins, bad, head
        self.symptoms: dict[str, Symptom] = {}
        self._workspace = pins.trials.workspace
        self._root = self._workspace.project.root
        self.by_chance = pins.by_chance
        self.setup = cache(self._setup)

    def nearest(self, wanted: Pins, insist: Collection[str]) -> Pins | None:
        return wanted

    def order(self, names: Collection[str]) -> list[str]:
        return list(names)

    def between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        if not good or not bad:
            return ()
        if bad != WORKING_TREE:
            return history.route(self._root, good, bad)
        return () if good == self._head else [*self.between(name, good, self._head), self._head]

    def within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        return history.merged(self._root, good, bad) if good and bad and bad != WORKING_TREE else ()

    def see(self, test: str, pins: Pins, attempt: int) -> Sight:
        if not (setup := self.setup(pins[PROJECT])):
            return Sight(Answer.UNTESTABLE)
        return self.symptoms[test].sight(self._pins.trials.get(setup, attempt))

    def ran(self, test: str, commit: str) -> bool:
        setup = self.setup(commit)
        strict = Symptom(self.symptoms[test].result)
        return bool(setup and strict.sight(self._pins.trials.get(setup, 0)).answer.is_known)

    def _setup(self, commit: str) -> Setup | None:
        if commit == self._bad:
            return self._pins.setup(self._pins.ends.bad)
        try:
            found = lock_at(self._workspace.project, self._workspace.lock_id, commit)
        except InputError:
            return None
        if found is None:
            return None
        overlay = self._workspace.overlay
        lock = overlay.only(found, self._pins.ends.names) if overlay else found
        return Setup(commit, pins_of(lock), lambda: lock, lambda: f"commit {commit[:12]}")
