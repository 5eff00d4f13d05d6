"""What every report says about a run in words: where it ran, and whose problem it is."""

from collections import Counter
from collections.abc import Iterable, Sequence

from harness.base.errors import Exit
from harness.base.text import count, gist, shell, shorten
from harness.model import Drift, Environment, Failure, Outcome, Problem, Result, Run, Verdict

_KEY_PACKAGES = ("cupy", "jax", "jaxlib", "torch", "numpy", "scipy", "pandas", "xarray", "pytest")
_SOURCE_LINES, _NEAR_LINES = 25, 6
_WHOSE = {
    Exit.OK: "Green",
    Exit.CODE: "Red, the code's problem",
    Exit.INPUT: "Red, the input's problem",
    Exit.MACHINE: "Red, the machine's problem",
    Exit.SIGINT: "Interrupted",
    Exit.SIGTERM: "Terminated",
}
_RED_FIRST = sorted(Verdict, key=lambda verdict: (verdict.is_green, verdict != "regression"))


def gpu_names(environment: Environment) -> str:
    names = Counter(gpu.name for gpu in environment.gpus)
    return ", ".join(name if times == 1 else f"{times} x {name}" for name, times in names.items())


def header(environment: Environment) -> list[tuple[str, str]]:
    """The few facts that people ask for first."""
    env = environment
    lock = f"--use-installed; {_drift_words(env)}" if env.use_installed else env.lock or "none"
    driver = env.driver and env.driver + (f" (CUDA {env.driver_cuda})" if env.driver_cuda else "")
    facts = {
        "Python": f"{env.python} {env.platform} {env.arch}".strip(),
        "Lock": lock,
        "GPU": gpu_names(env),
        "Driver": driver,
        "Packages": ", ".join(f"{name} {env.packages[name]}" for name in _key_packages(env)),
        "Commit": env.commit and env.commit[:10] + (", with changes" if env.dirty else ""),
        "Seed": str(env.seed or ""),
    }
    return [(name, value) for name, value in facts.items() if value]


def _drift_words(environment: Environment) -> str:
    if not environment.lock:
        return "there is no lock"
    differ = count(len(environment.drift), "pin differs", "pins differ")
    return (
        f"{differ} from {environment.lock}"
        if environment.drift
        else f"all as in {environment.lock}"
    )


def _key_packages(environment: Environment) -> list[str]:
    return [
        name
        for key in _KEY_PACKAGES
        for name in environment.packages
        if name == key or (key == "cupy" and name.startswith("cupy-"))
    ]


def drift_line(drift: Drift) -> str:
    return f"{drift.package}: locked {drift.locked}, installed {drift.installed or 'none'}"


def failure_line(failure: Failure, width: int = 200) -> str:
    """`ValueError: bad shape`, whether or not the message names its exception."""
    name = failure.raises or failure.outcome
    message = gist(failure.message, width)
    if failure.outcome is Outcome.CRASHED and name in message:
        name = failure.outcome
    return message if message.startswith(name) else f"{gist(name)}: {message}".removesuffix(": ")


def failure_text(failure: Failure) -> str:
    """The traceback or the stacks, after the message if they do not hold it."""
    last_line = failure.message.rstrip().rpartition("\n")[2].strip()
    details = _focused(failure.details)
    if details and last_line in failure.details:
        return details
    return "\n\n".join(filter(None, [failure.message, details])) or failure_line(failure)


def _focused(traceback: str) -> str:
    """pytest prints a function from its top down to the line that raised. Keep both ends."""
    *frames, rest = traceback.split("\n>   ")
    for index, frame in enumerate(frames):
        lines = frame.split("\n")
        top = len(lines)
        while top and (lines[top - 1].startswith("    ") or not lines[top - 1]):
            top -= 1
        if len(lines) - top > _SOURCE_LINES:
            lines[top + 2 : -_NEAR_LINES] = ["        ..."]
            frames[index] = "\n".join(lines)
    return "\n>   ".join([*frames, rest])


def failure_place(failure: Failure) -> str:
    """Empty for the test's own body."""
    phase = {"call": "", "collect": "collection"}.get(failure.phase, failure.phase)
    return ", ".join(filter(None, [phase, failure.where]))


def result_line(result: Result) -> str:
    """Why a test has its verdict, in one line."""
    if result.verdict is Verdict.FIXED:
        return "passes, but is listed as broken" if result.listed else "passes a strict xfail mark"
    if failures := result.failures or result.retried:
        return failure_line(failures[0])
    return gist(result.reason) or result.outcome


def remarks(result: Result) -> list[str]:
    """What is known about a result besides its failures."""
    said = list(result.notes)
    if result.depends_on_order:
        said.append("passes alone: it depends on test order, or else is flaky (see --retries)")
    if result.listed and result.verdict is Verdict.REGRESSION:
        entry = f"ledger line {result.listed.line}: {gist(result.listed.reason)}"
        said.append(f"is listed, but now fails differently ({entry})")
    return said


def filter_line(run: Run) -> str:
    inherited = run.environment.variables.get("PYTEST_ADDOPTS")
    sources = [shell(run.pytest_args), inherited and f"PYTEST_ADDOPTS={shell([inherited])}"]
    by = shorten(" and ".join(filter(None, sources)), 200) or "a list of tests"
    return f"this may not be the whole {run.environment.suite} suite: it was selected by {by}"


def tally(counts: Counter[Verdict]) -> str:
    words = [
        count(counts[verdict], verdict, "" if verdict is Verdict.REGRESSION else verdict)
        for verdict in _RED_FIRST
        if counts[verdict]
    ]
    return ", ".join(words) or "no test ran"


def gravest_first(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: -problem.exit_code)


def whose(code: Exit, problems: Iterable[Problem] = ()) -> str:
    """A job that left no report fails like the code, yet may be anyone's problem."""
    if code == Exit.CODE and any(problem.exit_code == code for problem in problems):
        return "Red, and incomplete"
    return _WHOSE[code]


def conclusion(code: Exit, counts: Counter[Verdict], problems: Sequence[Problem]) -> str:
    """The last line."""
    grave = [gist(problem.message, 160) for problem in problems if problem.exit_code == code]
    if code == Exit.CODE and grave:
        return f"{whose(code, problems)} (exit 1): {tally(counts)}; {grave[0]}"
    return f"{whose(code)} (exit {code:d}): {grave[0] if code and grave else tally(counts)}"
