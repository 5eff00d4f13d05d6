"""Conditions that tell environments apart."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import Any

import msgspec
from msgspec.structs import replace

from harness.base.yamlfile import Invalid
from harness.ledger.editing.draft import one_or_more
from harness.ledger.versions import parse_version, specifiers, within
from harness.ledger.when import OneOrMore, When, each, installed, package_name
from harness.model import Environment, minor

ANYWHERE = When()
_NAMED = ("suite", "platform", "arch", "gpu")
_MAX_PAIRED = 30


def describe(environment: Environment) -> str:
    cuda = f", CUDA {environment.cuda}" if environment.cuda else ""
    return f"{environment.suite} on Python {minor(environment.python)}{cuda}"


def narrowest(
    inside: Sequence[Environment], outside: Sequence[Environment], key_packages: Sequence[str]
) -> When | None:
    """One or two conditions that hold inside and nowhere outside, naming only what was seen."""
    if not outside:
        return ANYWHERE
    useful = [one for one in _like(inside, key_packages) if not all(map(one.holds, outside))]
    pairs = (both(*pair) for pair in combinations(useful[:_MAX_PAIRED], 2))
    for choices in (useful, pairs):
        for when in choices:
            if not any(map(when.holds, outside)):
                return when
    return None


def singled_out(
    one: Environment, others: Sequence[Environment], key_packages: Sequence[str]
) -> When:
    """As many conditions as it takes. It still holds for others that can't be told from it."""
    when = ANYWHERE
    for condition in _like([one], key_packages):
        if any(when.holds(other) and not condition.holds(other) for other in others):
            when = both(when, condition)
    return when


def _like(seen: Sequence[Environment], key_packages: Sequence[str]) -> Iterator[When]:
    """Single conditions that hold in all of `seen`, the likeliest cause of a difference first."""

    def fact(key: str, read: Callable[[Environment], Iterable[str | None]]) -> Iterator[When]:
        values = {value or "" for environment in seen for value in read(environment)}
        ordered = sorted(values, key=lambda value: (len(value), value))
        yield from _condition(key, one_or_more(ordered))

    def packages(names: Iterable[str]) -> Iterator[When]:
        for name in names:
            versions = [installed(environment.packages, name) or "" for environment in seen]
            for spell in (_series, "=={}".format):
                yield from _package(name, one_or_more(sorted(set(map(spell, versions)))))

    def conditions() -> Iterator[When]:
        yield from fact("suite", lambda env: [env.suite])
        yield from fact("python", lambda env: [minor(env.python)])
        yield from fact("cuda", lambda env: [str(env.cuda)])
        yield from packages(key_packages)
        yield from fact("gpu", lambda env: [gpu.name for gpu in env.gpus])
        yield from fact("driver", lambda env: [(env.driver or "").partition(".")[0]])
        yield from fact("platform", lambda env: [env.platform])
        yield from fact("arch", lambda env: [env.arch])
        yield from packages(_other_packages(seen[0], key_packages))
        yield from fact("driver", lambda env: [env.driver])
        yield from fact("compute_capability", lambda env: [gpu.capability for gpu in env.gpus])
        yield from fact("python", lambda env: [env.python])

    return (when for when in conditions() if all(map(when.holds, seen)))


def _series(version: str) -> str:
    parsed = parse_version(version)
    return ".".join(map(str, parsed.release[:2])) if parsed else "*"


def _other_packages(environment: Environment, key_packages: Sequence[str]) -> list[str]:
    return sorted(set(map(package_name, environment.packages)) - set(key_packages))


def differs(kept: Environment, gone: Environment, key_packages: Sequence[str]) -> bool:
    """Whether some condition holds in the first and not in the second."""
    return next(_excluding(gone, [kept], key_packages), None) is not None


def narrowed(
    base: When, kept: Sequence[Environment], fixed: Sequence[Environment], keys: Sequence[str]
) -> list[When]:
    """Few narrower conditions, which together hold in all of `kept` and none of `fixed`."""
    suites, majors = {one.suite for one in fixed}, {one.cuda for one in fixed}
    left = sorted(kept, key=lambda one: (one.suite in suites, one.cuda in majors))
    places: list[When] = []
    done: list[Environment] = []
    while left:
        conditions: list[When] = []
        inside = left
        # What an earlier place covers is kept out too, so that the entries don't overlap.
        for gone in [*done, *fixed]:
            if all(one.holds(gone) for one in conditions):
                choices = list(_excluding(gone, inside, keys))
                # A version bound is a claim about the bug, so it has to explain all that is left.
                whole = [one for one in choices if gone in fixed and all(map(one.holds, inside))]
                by_lock = [one for one in choices if one.suite or one.cuda or one.python]
                conditions += (whole or by_lock or choices)[:1]
                inside = [one for one in inside if all(c.holds(one) for c in conditions)]
        places.append(reduce(both, conditions, base))
        done += inside
        left = [one for one in left if one not in inside]
    return places


def _excluding(
    gone: Environment, kept: Sequence[Environment], key_packages: Sequence[str]
) -> Iterator[When]:
    """Single conditions that keep the first of `kept` and cut away as little else as they can."""
    first = kept[0]

    def others(key: str, names: Iterable[str], unwanted: Iterable[str]) -> Iterator[When]:
        yield from _condition(key, one_or_more(sorted(set(names) - {"", *unwanted})))

    def packages(names: Iterable[str], operator: str) -> Iterator[When]:
        for name in names:
            if version := parse_version(installed(gone.packages, name)):
                short = str(version).removesuffix(".0") if len(version.release) > 2 else version
                yield from _package(name, f"{operator}{version.public if version.local else short}")

    def conditions() -> Iterator[When]:
        yield from others("suite", (env.suite for env in kept), [gone.suite])
        yield from packages(key_packages, "<")
        yield from _condition("cuda", f"!={gone.cuda}")
        yield from _condition("python", f"!={minor(gone.python)}")
        yield from packages(key_packages, ">")
        names = (gpu.name for env in kept for gpu in env.gpus)
        yield from others("gpu", names, (gpu.name for gpu in gone.gpus))
        yield from _condition("driver", f"!={gone.driver}")
        yield from others("platform", (env.platform for env in kept), [gone.platform])
        yield from others("arch", (env.arch for env in kept), [gone.arch])
        yield from packages(_other_packages(gone, key_packages), "<")
        yield from _like([first], key_packages)

    return (when for when in conditions() if when.holds(first) and not when.holds(gone))


def _condition(key: str, value: Any) -> Iterator[When]:
    """Nothing, if the fact is unknown or can't be written."""
    try:
        yield When(**{key: value})
    except Invalid:
        return


def _package(name: str, bound: OneOrMore) -> Iterator[When]:
    return _condition("packages", {name: bound})


def both(when: When, condition: When) -> When:
    """`when`, narrowed by a single condition. Something must meet both."""
    [(key, value)] = msgspec.to_builtins(condition).items()
    if key == "packages":
        [(name, bound)] = value.items()
        name = next((one for one in when.packages if installed({name: "*"}, one)), name)
        merged = _both_bounds(each(when.packages.get(name)), each(bound))
        return replace(when, packages={**when.packages, name: merged})
    key = key.replace("-", "_")
    old = each(getattr(when, key))
    if key in _NAMED:
        shared = [name for name in old if name in each(value)]
        return replace(when, **{key: one_or_more(shared) if shared and key == "suite" else value})
    return replace(when, **{key: _both_bounds(old, each(value))})


def _both_bounds(old: tuple[str, ...], new: tuple[str, ...]) -> OneOrMore:
    joined = (_joined(one, other) for one in old or ["*"] for other in new)
    return one_or_more(list(dict.fromkeys(filter(None, joined))))


def _joined(old: str, new: str) -> str | None:
    """None where the new bound leaves nothing of the old one."""
    if new == f"!={old}":
        return None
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
