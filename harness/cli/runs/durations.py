"""The command `harness durations`."""

import click

from harness.config import find_project
from harness.runner.scheduling import durations
from harness.runs import store


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...")
def command(runs: tuple[str, ...]) -> None:
    """Store the durations of runs, by default the last, for splitting suites into shards.

    Commit the file: shards go by it alone, so that all compute the same split.

    \b
    Example:
      harness durations artifacts/
    """
    project = find_project()
    suites = durations.read_committed(project)
    for run in sorted(store.load_runs(project, runs or ["last"]), key=lambda run: run.started):
        name = run.environment.suite
        known = suites.get(name, {})
        if not run.filtered and not run.problems:
            # The run collected the whole suite, so a test that it lacks is gone.
            ids = {test.id for test in run.tests}.union(run.shard.elsewhere if run.shard else ())
            known = {test: seconds for test, seconds in known.items() if test in ids}
        suites[name] = durations.updated(known, run.tests)
    durations.write_committed(project, suites)
    counts = ", ".join(f"{len(tests):,} of {name}" for name, tests in suites.items())
    click.echo(f"{durations.COMMITTED} holds the tests that take 10 ms or more: {counts}")
