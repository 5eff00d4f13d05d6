"""The wording that every format shares: where a run ran, why a test is red, and the conclusion.

The text is not escaped for any format. Each renderer does that itself.
"""

from collections import Counter
from collections.abc import Iterable

from harness.base.errors import Exit
from harness.base.text import count, gist, shell
from harness.model import Drift, Environment, Failure, Outcome, Problem, Result, Run, Verdict
from harness.reports import sanitizing
from harness.runs.facts import gpu_names
from harness.runs.merge import Merged

#: The header names these packages, where a run has them.
_KEY_PACKAGES = ("cupy", "jax", "jaxlib", "torch", "numpy", "scipy", "pandas", "xarray", "pytest")
#: A traceback shows a function of up to this many lines in full.
_SOURCE_LINES = 25
#: A longer function keeps its first line, and this many before the one that raised.
_KEPT_LINES = 6
_STATUS = {
    Exit.OK: "Green",
    Exit.CODE: "Red, the code's problem",
    Exit.INPUT: "Red, the input's problem",
    Exit.MACHINE: "Red, the machine's problem",
    Exit.HARNESS: "Red, a bug in the harness",
    Exit.SIGINT: "Interrupted",
    Exit.SIGTERM: "Terminated",
}
#: What to do about a skip that the ledger must list, and does not.
SKIP_ADVICE = "make the test run, or list the skip; `harness broken add` does it"
_RED_FIRST = sorted(Verdict, key=lambda verdict: (verdict.is_green, verdict != Verdict.REGRESSION))


def header(run: Run) -> list[tuple[str, str]]:
    """Return the name and value of each of the few facts that people ask for first."""
    env = run.environment
    lock = f"--use-installed; {_describe_drift(env)}" if env.use_installed else env.lock or "none"
    driver = " ".join(filter(None, [env.driver, env.driver_cuda and f"(CUDA {env.driver_cuda})"]))
    facts = {
        "Python": f"{env.python_name} {env.platform} {env.arch}".strip(),
        "Lock": lock,
        "GPU": gpu_names(env),
        "Driver": driver,
        "Sanitizer": sanitizing.coverage(run),
        "Packages": ", ".join(f"{name} {env.packages[name]}" for name in _key_packages(env)),
        "Commit": env.commit and env.commit[:10] + (", with changes" if env.dirty else ""),
        "Seed": str(env.seed or ""),
        "Plugin seeds": shell(run.seed_args),
    }
    return [(name, value) for name, value in facts.items() if value]


def _describe_drift(environment: Environment) -> str:
    if not environment.lock:
        return "there is no lock"
    if not environment.drift:
        return f"all as in {environment.lock}"
    return f"{count(len(environment.drift), 'pin differs', 'pins differ')} from {environment.lock}"


def _key_packages(environment: Environment) -> list[str]:
    return [
        name
        for key in _KEY_PACKAGES
        for name in environment.packages
        if name == key or (key == "cupy" and name.startswith("cupy-"))
    ]


def drift_line(drift: Drift) -> str:
    """Describe a package that is not installed as its lock says."""
    return f"{drift.package}: locked {drift.locked}, installed {drift.installed or 'none'}"


def failure_line(failure: Failure, width: int = 200) -> str:
    """Return a failure in one line, like `ValueError: bad shape`.

    The exception is named once, whether or not the message starts with it.
    """
    name = failure.raises or failure.outcome
    message = gist(failure.message, width)
    if failure.outcome is Outcome.CRASHED and name in message:
        name = failure.outcome
    return message if message.startswith(name) else f"{gist(name)}: {message}".removesuffix(": ")


def failure_text(failure: Failure) -> str:
    """Return a failure's traceback or stacks, after its message if they do not hold it."""
    last_line = failure.message.rstrip().rpartition("\n")[2].strip()
    details = _without_long_source(failure.details)
    if details and last_line in failure.details:
        return details
    return "\n\n".join(filter(None, [failure.message, details])) or failure_line(failure)


def _without_long_source(traceback: str) -> str:
    """Cut the middle out of each long function in a traceback.

    pytest prints a function from its top down to the line that raised, which it marks with `>`.
    """
    *frames, rest = traceback.split("\n>   ")
    for index, frame in enumerate(frames):
        lines = frame.split("\n")
        top = len(lines)
        while top and (lines[top - 1].startswith("    ") or not lines[top - 1]):
            top -= 1
        if len(lines) - top > _SOURCE_LINES:
            lines[top + 2 : -_KEPT_LINES] = ["        ..."]
            frames[index] = "\n".join(lines)
    return "\n>   ".join([*frames, rest])


def failure_place(failure: Failure) -> str:
    """Return the phase and the fixture or subtest of a failure, or "" for the test's own body."""
    phase = {"call": "", "collect": "collection"}.get(failure.phase, failure.phase)
    return ", ".join(filter(None, [phase, failure.where]))


def is_unlisted_skip(result: Result) -> bool:
    """Say whether a result is a skip that is red, because its suite has `skips: listed`."""
    return result.outcome is Outcome.SKIPPED and result.verdict is Verdict.REGRESSION


def result_line(result: Result) -> str:
    """Say in one line why a test has its verdict."""
    if is_unlisted_skip(result):
        return f"unlisted skip: {gist(result.reason)}".removesuffix(": ")
    if result.verdict is Verdict.FIXED:
        return "passes, but is listed as broken" if result.listed else "passes a strict xfail mark"
    if failures := result.failures or result.retried:
        return failure_line(failures[0])
    return gist(result.reason) or result.outcome


def remarks(result: Result) -> list[str]:
    """Return what is known about a result besides its failures, as one line for each thing."""
    lines = [*sanitizing.remarks(result), *result.notes]
    if result.depends_on_order:
        lines.append("passes alone: it depends on test order, or else is flaky (see --retries)")
    if result.listed and result.verdict is Verdict.REGRESSION:
        entry = f"ledger line {result.listed.line}: {gist(result.listed.reason)}"
        change = "is skipped" if is_unlisted_skip(result) else "fails differently"
        lines.append(f"is listed, but now {change} ({entry})")
    return lines


def part_line(run: Run) -> str:
    """Say that a shard is only a part of its suite. For any other run, return ""."""
    if not (shard := run.shard):
        return ""
    line = f"shard {shard.index}/{shard.count} is only a part of the suite"
    others = "the other shard" if shard.count == 2 else "the other shards"
    left = count(len(shard.elsewhere), "test is", "tests are")
    # A shard that stopped before it had collected the tests knows of none.
    return f"{line}: {left} left to {others}" if shard.elsewhere else line


def tally(counts: Counter[Verdict]) -> str:
    """Return counts like `2 regressions, 595 pass`, with the red verdicts first."""
    words = [
        count(counts[verdict], verdict, "" if verdict is Verdict.REGRESSION else verdict)
        for verdict in _RED_FIRST
        if counts[verdict]
    ]
    return ", ".join(words) or "no test ran"


def status(code: Exit, problems: Iterable[Problem] = ()) -> str:
    """Say whether a run is green, and if not, whose problem it is.

    A job that left no report has the exit code of a regression, yet may be anyone's problem. Such
    a run is called incomplete.
    """
    if code == Exit.CODE and any(problem.exit_code == code for problem in problems):
        return "Red, and incomplete"
    return _STATUS[code]


def conclusion(merged: Merged) -> str:
    """Return the last line of a report: the status, the exit code, and the reason for it."""
    code, problems = merged.exit_code, merged.problems
    deciding = [gist(problem.message, 160) for problem in problems if problem.exit_code == code]
    reasons = deciding[:1] if code else []
    if code == Exit.CODE or not reasons:
        reasons.insert(0, tally(merged.counts))
    reasons += filter(None, map(part_line, merged.runs.values()))
    return f"{status(code, problems)} (exit {code:d}): {'; '.join(reasons)}"
