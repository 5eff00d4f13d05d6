"""The search for the lowest releases of some packages that resolve together and install.

uv's own `lowest-direct` would lower the test tools too, and it gives up a floor whenever the newest
release of some indirect dependency conflicts with it. So each package is capped here instead, and
uv takes the newest of all else. Mostly all the floors fit at once. If not, the list is halved until
a package is alone, and its lowest cap is then found by bisection. Earlier packages win a conflict.
"""

import contextlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness import uv
from harness.base.errors import MachineError
from harness.locks.errors import Unresolvable
from harness.locks.pins import Lock, Pin
from harness.locks.releases import Catalogue, File, not_made_for, with_wheel
from harness.locks.resolution.installable import (
    excluding,
    resolve_without,
)
from harness.locks.resolution.resolver import Request, resolve_request
from harness.machine.platforms import is_this_machine
from harness.machine.pythons import locate_python

#: After this many source archives of a package have failed to build, only its wheels are taken.
MAX_FAILED_BUILDS = 3


class Lowering:
    """Finds the lowest releases of the packages in `bounds`, each within its bounds."""

    def __init__(
        self, request: Request, catalogue: Catalogue, bounds: Mapping[str, SpecifierSet]
    ) -> None:
        self._request, self._catalogue, self._bounds = request, catalogue, bounds
        self._files = catalogue.look_up(bounds)
        #: The releases that don't install. uv never sees them, since it would try to build each.
        self._ruled_out = {name: self._unfit(name, files) for name, files in self._files.items()}
        self._failures: Counter[str] = Counter()
        self._built: set[Pin] = set()
        self._wants_wheels = True

    def resolve(self) -> Lock:
        """Return the lock. Raise `Unresolvable` if not even the newest releases resolve."""
        if unlisted := [name for name, files in self._files.items() if not files]:
            message = f"can't list the releases of {unlisted[0]}, to find its lowest"
            raise MachineError(message, "name its index in the suite's 'indexes'")
        # An indirect pin must have a wheel too, unless there is no way for all of them to.
        self._wants_wheels = self._fits([])
        while True:
            lock = self._resolve(self._caps(list(self._bounds), []))
            if not any(map(self._fails_to_build, lock.pins.values())):
                return lock

    def _caps(self, names: Sequence[str], fixed: list[str]) -> list[str]:
        """Return the constraints `fixed`, and the lowest cap on each of `names` that fits them."""
        floors = [cap for name in names for cap in self._possible_caps(name)[:1]]
        if not floors or self._fits([*fixed, *floors]):
            return [*fixed, *floors]
        if len(names) > 1:
            half = len(names) // 2
            return self._caps(names[half:], self._caps(names[:half], fixed))
        caps = self._possible_caps(names[0])
        first = bisect_left(caps, True, key=lambda cap: self._fits([*fixed, cap]))
        return [*fixed, *caps[first : first + 1]]

    def _possible_caps(self, name: str) -> list[str]:
        """Return a constraint like `name<=1.2` for each release that may do, the lowest first."""
        listed = {file.version for file in self._files[name] if not file.yanked}
        allowed = sorted(self._bounds[name].filter(listed - self._ruled_out[name]))
        return list(dict.fromkeys(f"{name}<={version.public}" for version in allowed))

    def _fits(self, caps: Sequence[str]) -> bool:
        with contextlib.suppress(Unresolvable):
            return bool(self._resolve(caps))
        return False

    def _resolve(self, caps: Sequence[str]) -> Lock:
        """Resolve within some caps, and pass over each release that uv fails to build."""
        while True:
            request = self._request.within([*excluding(self._ruled_out), *caps])
            try:
                if self._wants_wheels:
                    return resolve_without(request, self._catalogue, self._unfit)
                return resolve_request(request)
            except Unresolvable as error:
                refusal = error.refusal
                if not isinstance(refusal, uv.PackageFailed) or not self._rule_out(refusal):
                    raise

    def _unfit(self, name: str, files: Sequence[File]) -> set[Version]:
        bound = self._bounds.get(name, SpecifierSet())
        allowed = {one for one in {file.version for file in files} if bound.contains(one, True)}
        return not_made_for([one for one in files if one.version in allowed], self._request.tags)

    def _fails_to_build(self, pin: Pin) -> bool:
        """Build a lowered pin that has no wheel, and rule it out if that fails.

        Only a machine with the lock's Python and platform can try that.
        """
        request, files = self._request, self._files.get(pin.name)
        if not files or not pin.version or pin in self._built:
            return False
        if Version(pin.version) in with_wheel(files, request.tags):
            return False
        interpreter = locate_python(request.lock_id.python)
        if not interpreter or not is_this_machine(request.inputs.platform):
            return False
        self._built.add(pin)
        with uv.scratch() as folder:
            uv.create_venv(interpreter, folder / "env")
            try:
                python = folder / "env/bin/python"
                uv.install_pins(python, [pin.requirement], request.indexes, from_source=[pin.name])
            except uv.PackageFailed as refusal:
                return self._rule_out(refusal)
        return False

    def _rule_out(self, refusal: uv.PackageFailed) -> bool:
        """Keep out a release that does not build. Return whether that was news."""
        name = refusal.package
        if name not in self._files or not refusal.version:
            return False
        failed, files = {Version(refusal.version)}, self._files[name]
        self._failures[name] += 1
        if self._failures[name] >= MAX_FAILED_BUILDS:
            failed |= {file.version for file in files} - with_wheel(files, self._request.tags)
        is_news = not failed <= self._ruled_out[name]
        self._ruled_out[name] |= failed
        return is_news
