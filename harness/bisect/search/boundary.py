"""The place where a test turns bad: one step of one package."""

from dataclasses import dataclass

from harness.bisect.search.pins import Pins, Sides


@dataclass(frozen=True)
class Boundary:
    """The last good and the first bad release of a package, with the trials that showed them."""

    name: str
    sides: Sides
    #: The releases between the two sides, none of which gave an answer.
    untestable: tuple[str, ...] = ()
    #: How many releases were searched, the bad one included.
    releases: int = 1
    #: The pins of a trial in which one of the untestable releases failed in another way.
    other_failure: Pins | None = None
    #: The same boundary among the commits of the release or of a merge, if it was followed there.
    in_commits: "Boundary | None" = None
    #: The other packages that differ between the two sides, and that no trial could clear.
    inseparable: tuple[str, ...] = ()
    #: If several pins moved in lockstep, the two trials that differ only in this package and in
    #: those that are `inseparable` from it. They may break declared bounds.
    parted: Sides | None = None
    #: If this package's boundary lies inside one step of a leader, the two sides of that step.
    #: They are consistent, while `sides` may then break the leader's declared bounds.
    step: Sides | None = None

    @property
    def proof(self) -> Sides:
        """The two trials on which the blame rests, and which confirmation runs again."""
        return self.parted or self.sides

    @property
    def last_good(self) -> str | None:
        """The release on the good side, or None if the package is absent there."""
        return self.sides.good.get(self.name)

    @property
    def first_bad(self) -> str | None:
        """The release on the bad side, or None if the package is absent there."""
        return self.sides.bad.get(self.name)
