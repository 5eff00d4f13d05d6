from harness.envs.dependencies import DependencyGraph, unmet_requirements
from harness.envs.packages import scan
from harness.locks.requirements import Declaration, marker_values

MARKERS = marker_values("3.12")


def metadata(name, version, requires):
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    return "\n".join(lines)


def graph(releases):
    known = {key: Declaration.read(metadata(*key, needs)) for key, needs in releases.items()}
    return DependencyGraph(known, (), MARKERS)


def test_each_unmet_requirement_of_an_environment_is_told(tmp_path):
    requires = ["b>=2", "c", "mine>=9", "d; extra == 'x'", "e; python_version < '3'"]
    for name, needs in {"a": requires, "b": [], "mine": []}.items():
        (tmp_path / f"{name}.dist-info").mkdir()
        (tmp_path / f"{name}.dist-info/METADATA").write_text(metadata(name, "1", needs))
    assert list(unmet_requirements(scan([tmp_path]), MARKERS, {"mine": ()})) == [
        "a 1 needs b>=2, and the lock has 1",
        "a 1 needs c, which the lock lacks",
    ]


def test_the_requirements_of_an_extra_count_once_it_is_asked_for():
    releases = graph({("a", "1"): ["b[x]"], ("b", "1"): ["c; extra == 'x'"]})
    assert list(releases.conflicts({"b": "1"})) == []
    conflicts = releases.conflicts({"a": "1", "b": "1"})
    assert [(name, need.name) for name, need in conflicts] == [("b", "c")]


def test_a_conflict_is_settled_by_moving_a_pin_that_is_not_fixed():
    releases = graph({("a", "2"): ["b>=2"], ("b", "1"): [], ("b", "2"): []})
    mix, goal = {"a": "2", "b": "1"}, {"a": "2", "b": "2"}
    assert releases.toward(mix, goal, fixed=["a"]) == goal
    assert releases.toward(mix, goal, fixed=["a", "b"]) is None
