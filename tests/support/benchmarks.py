"""Benchmarks that take made-up time, and packages whose releases set how much."""

import json

#: `spend(seconds)` moves the timer of the module's benchmarks on.
TIMER = """
    NOW = [0.0]
    pytestmark = pytest.mark.benchmark(timer=lambda: NOW[0], max_time=0.001)

    def spend(seconds):
        NOW[0] += seconds
"""
#: Loads the plugin under `--use-installed`.
WITH_PLUGIN = {"PYTEST_PLUGINS": "pytest_benchmark.plugin"}


def add_benchmarks(project, file="test_it.py", **costs):
    """Write a file with a benchmark for each name, whose time is that of an expression.

    In it, `cost("alpha")` is the `COST` of the package or module `alpha`.
    """
    project.add_test(TIMER, file)
    project.add_test("def cost(name): return __import__(name).COST", file)
    for name, cost in costs.items():
        project.add_test(f"def test_{name}(benchmark): benchmark(spend, {cost})", file)


def publish_costs(index, name, *costs, first=1):
    """Publish one release for each cost, numbered from `first`."""
    for number, cost in enumerate(costs, first):
        index.publish(name, str(number), {f"{name}/__init__.py": f"COST = {cost}\n"})


def bench(project, *args, code=0):
    """Run `harness bench`, check its exit code, and return its output and its tests by name."""
    out = project.root.parent / "out"
    called = project.harness("bench", "--out", out, *args, env=_plugins(args))
    assert called.code == code, called.output
    return called.output, by_name(out / "bench.json") if (out / "bench.json").exists() else None


def by_name(path):
    return {one["id"].split("::test_")[-1]: one for one in json.loads(path.read_text())["tests"]}


def verdicts(tests):
    """Return the verdict and the rounded ratio of each benchmark."""
    return {name: (t["verdict"], t["ratio"] and round(t["ratio"], 3)) for name, t in tests.items()}


def _plugins(args):
    return WITH_PLUGIN if "--use-installed" in args else None


def bench_json(verdict="slower", test="t.py::a", count=1):
    """Return a `bench.json` as a job would upload it."""
    numbers = {"ratio": 2, "low": 1.9, "high": 2.1, "seconds": 0.001, "turns": 7}
    found = {"suite": "cpu", "python": "3.12", "against": "x", "candidate": "y", "threshold": 10}
    tests = [{"id": test, "verdict": verdict, **numbers}] * count
    return json.dumps({**found, "trials": 16, "tests": tests}).encode()
