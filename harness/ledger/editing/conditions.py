"""The choice of a `when` that tells some environments from others.

`add` needs one that holds where a test fails and not where it passes. `prune` narrows one so that
it no longer holds where the test is fixed. Both build it from single conditions, which
`_shared_conditions` and `_excluding_conditions` offer in order of preference. A key of `when` that
these two leave out is never written unasked.

`key_packages` are the packages to try before any other.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import Any

import msgspec
from msgspec.structs import replace

from harness.base.yamlfile import Invalid
from harness.ledger.versions import parse_version, specifiers, within
from harness.ledger.when import (
    ANYWHERE,
    PLATFORMS,
    VERSION_KEYS,
    OneOrMore,
    When,
    as_tuple,
    installed_version,
    one_or_more,
    package_name,
)
from harness.model import Environment, Gpu, LockId, minor

# Pairs are tried only among this many of the likeliest conditions.
_MAX_PAIRED = 30


def describe_lock(environment: Environment) -> str:
    """Name an environment's lock for a message, like "gpu on Python 3.12, CUDA 13"."""
    cuda = f", CUDA {environment.cuda}" if environment.cuda else ""
    lock_id = LockId.of(environment)
    platform = f", {lock_id.platform}" if lock_id.platform else ""
    mode = f", under {environment.sanitize}" if environment.sanitize.tools else ""
    return f"{environment.suite} on Python {lock_id.python}{cuda}{platform}{mode}"


def separating_when(
    inside: Sequence[Environment], outside: Sequence[Environment], key_packages: Sequence[str]
) -> When | None:
    """Return one or two conditions that hold in all of `inside` and in none of `outside`.

    They name only values that were seen inside. The answer is None if two are not enough.
    """
    if not outside:
        return ANYWHERE
    useful = [
        one for one in _shared_conditions(inside, key_packages) if not all(map(one.holds, outside))
    ]
    pairs = (intersect(*pair) for pair in combinations(useful[:_MAX_PAIRED], 2))
    for choices in (useful, pairs):
        for when in choices:
            if not any(map(when.holds, outside)):
                return when
    return None


def isolating_when(
    one: Environment, others: Sequence[Environment], key_packages: Sequence[str]
) -> When:
    """Return as many conditions as it takes to hold in one environment and not in the others.

    They still hold in those others that no condition tells from it.
    """
    when = ANYWHERE
    for condition in _shared_conditions([one], key_packages):
        if any(when.holds(other) and not condition.holds(other) for other in others):
            when = intersect(when, condition)
    return when


def can_tell_apart(kept: Environment, excluded: Environment, key_packages: Sequence[str]) -> bool:
    """Say whether some condition holds in `kept` and not in `excluded`."""
    return next(_excluding_conditions(excluded, [kept], key_packages), None) is not None


def narrowed_whens(
    base: When,
    kept: Sequence[Environment],
    fixed: Sequence[Environment],
    key_packages: Sequence[str],
) -> list[When]:
    """Return a few narrower forms of `base` that together hold in `kept` and not in `fixed`.

    Each round starts from the first environment that is not covered yet. It adds a condition for
    each environment that has to stay out, and covers all the kept ones that still fit.
    """
    suites, majors = {one.suite for one in fixed}, {one.cuda for one in fixed}
    left = sorted(kept, key=lambda one: (one.suite in suites, one.cuda in majors))
    whens: list[When] = []
    done: list[Environment] = []
    while left:
        conditions: list[When] = []
        inside = left
        # What an earlier `when` covers is kept out too, so that the entries don't overlap.
        for excluded in [*done, *fixed]:
            if all(one.holds(excluded) for one in conditions):
                choices = list(_excluding_conditions(excluded, inside, key_packages))
                # A version bound is a claim about the bug, so it has to explain all that is left.
                keep_all = [
                    one for one in choices if excluded in fixed and all(map(one.holds, inside))
                ]
                by_lock = [one for one in choices if _names_a_lock(one)]
                conditions += (keep_all or by_lock or choices)[:1]
                inside = [one for one in inside if all(c.holds(one) for c in conditions)]
        whens.append(reduce(intersect, conditions, base))
        done += inside
        left = [one for one in left if one not in inside]
    return whens


def _names_a_lock(condition: When) -> bool:
    on_python = condition.python or condition.free_threaded is not None
    return bool(condition.suite or condition.cuda or on_python)


def machines_without_a_run(
    when: When, ran: Sequence[Environment], example: Environment
) -> Iterator[Environment]:
    """Yield `example` as it would be on each machine that `when` names and no run was made on."""
    for name in as_tuple(when.gpu):
        if not any(map(When(gpu=name).holds, ran)):
            yield replace(example, gpus=(Gpu("", name, "", 0, 0),))
    for name in as_tuple(when.platform):
        if not any(map(When(platform=name).holds, ran)):
            yield replace(example, platform=PLATFORMS[name.lower()])
    for name in as_tuple(when.arch):
        if not any(map(When(arch=name).holds, ran)):
            yield replace(example, arch=name)


def intersect(when: When, condition: When) -> When:
    """Return `when`, narrowed by a single condition. Some environment must meet both."""
    if condition.sanitize:
        return replace(when, sanitize=condition.sanitize)
    [(key, value)] = msgspec.to_builtins(condition).items()
    if key == "packages":
        [(name, bound)] = value.items()
        # The name keeps the spelling that it has in `when`.
        name = next((one for one in when.packages if installed_version({name: "*"}, one)), name)
        merged = _intersect_bounds(as_tuple(when.packages.get(name)), as_tuple(bound))
        return replace(when, packages={**when.packages, name: merged})
    key = key.replace("-", "_")
    old = as_tuple(getattr(when, key))
    if key not in VERSION_KEYS:
        shared = [name for name in old if name in as_tuple(value)]
        return replace(when, **{key: one_or_more(shared) if shared and key == "suite" else value})
    return replace(when, **{key: _intersect_bounds(old, as_tuple(value))})


def _intersect_bounds(old: tuple[str, ...], new: tuple[str, ...]) -> OneOrMore:
    joined = (_intersect_bound(one, other) for one in old or ["*"] for other in new)
    return one_or_more(list(dict.fromkeys(filter(None, joined))))


def _intersect_bound(old: str, new: str) -> str | None:
    """Return the simplest bound that means both, or None if the new one rules out the old."""
    if new == f"!={old.removesuffix('t')}":
        return None
    if old.endswith("t"):
        return old
    if "*" in (old, new):
        return new if old == "*" else old
    if new.startswith(f"{old}.") or new.startswith(f"=={old}."):
        return new
    if new.startswith("!=") and old[0].isdigit() and not new.startswith(f"!={old}."):
        return old
    [added] = specifiers(new)
    kept = [
        str(one)
        for one in specifiers(old)
        if not (added.operator == "<" == one.operator[0] and within(added.version, str(one)))
    ]
    return ",".join([*sorted(kept, reverse=True), str(added)])


def _shared_conditions(seen: Sequence[Environment], key_packages: Sequence[str]) -> Iterator[When]:
    """Yield single conditions that hold in all of `seen`, the likeliest cause first."""

    def fact(key: str, read: Callable[[Environment], Iterable[str | None]]) -> Iterator[When]:
        values = {value or "" for environment in seen for value in read(environment)}
        ordered = sorted(values, key=lambda value: (len(value), value))
        yield from _condition(key, one_or_more(ordered))

    def packages(names: Iterable[str]) -> Iterator[When]:
        for name in names:
            versions = [installed_version(environment.packages, name) or "" for environment in seen]
            for spell in (_series, "=={}".format):
                yield from _package(name, one_or_more(sorted(set(map(spell, versions)))))

    def conditions() -> Iterator[When]:
        yield from fact("suite", lambda env: [env.suite])
        yield from fact("python", lambda env: [minor(env.python)])
        yield When(free_threaded=seen[0].free_threaded)
        yield from fact("cuda", lambda env: [str(env.cuda)])
        yield from packages(key_packages)
        yield from fact("sanitize", lambda env: [env.sanitize])
        yield from fact("gpu", lambda env: [gpu.name for gpu in env.gpus])
        yield from fact("driver", lambda env: [(env.driver or "").partition(".")[0]])
        yield from fact("platform", lambda env: [env.platform])
        yield from fact("arch", lambda env: [env.arch])
        yield from packages(_other_packages(seen[0], key_packages))
        yield from fact("driver", lambda env: [env.driver])
        yield from fact("compute_capability", lambda env: [gpu.capability for gpu in env.gpus])
        yield from fact("python", lambda env: [env.python])

    return (when for when in conditions() if all(map(when.holds, seen)))


def _excluding_conditions(
    excluded: Environment, kept: Sequence[Environment], key_packages: Sequence[str]
) -> Iterator[When]:
    """Yield single conditions that hold in the first of `kept` and not in `excluded`.

    They rule out as little else as they can, and the preferred ones come first.
    """
    first = kept[0]

    def others(key: str, names: Iterable[str], dropped: Iterable[str]) -> Iterator[When]:
        yield from _condition(key, one_or_more(sorted(set(names) - {"", *dropped})))

    def packages(names: Iterable[str], operator: str) -> Iterator[When]:
        for name in names:
            if version := parse_version(installed_version(excluded.packages, name)):
                short = str(version).removesuffix(".0") if len(version.release) > 2 else version
                yield from _package(name, f"{operator}{version.public if version.local else short}")

    def conditions() -> Iterator[When]:
        yield from others("suite", (env.suite for env in kept), [excluded.suite])
        yield from others("sanitize", (env.sanitize for env in kept), [excluded.sanitize])
        yield When(free_threaded=not excluded.free_threaded)
        yield from packages(key_packages, "<")
        yield from _condition("cuda", f"!={excluded.cuda}")
        yield from _condition("python", f"!={minor(excluded.python)}")
        yield from packages(key_packages, ">")
        names = (gpu.name for env in kept for gpu in env.gpus)
        yield from others("gpu", names, (gpu.name for gpu in excluded.gpus))
        yield from _condition("driver", f"!={excluded.driver}")
        yield from others("platform", (env.platform for env in kept), [excluded.platform])
        yield from others("arch", (env.arch for env in kept), [excluded.arch])
        yield from packages(_other_packages(excluded, key_packages), "<")
        yield from _shared_conditions([first], key_packages)

    return (when for when in conditions() if when.holds(first) and not when.holds(excluded))


def _series(version: str) -> str:
    """Return the major and minor of a version, or `*` if it is unreadable."""
    parsed = parse_version(version)
    return ".".join(map(str, parsed.release[:2])) if parsed else "*"


def _other_packages(environment: Environment, key_packages: Sequence[str]) -> list[str]:
    return sorted(set(map(package_name, environment.packages)) - set(key_packages))


def _condition(key: str, value: Any) -> Iterator[When]:
    """Yield the condition, or nothing if its value is unknown or can't be written."""
    try:
        yield When(**{key: value})
    except Invalid:
        return


def _package(name: str, bound: OneOrMore) -> Iterator[When]:
    return _condition("packages", {name: bound})
