"""Decides which tests run together, and sees one pass through to its end."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.machine.slots import Slot
from harness.model import Gpu, Outcome, Result, Sanitizer, Verdict, test_ids
from harness.model.test_ids import scope_of
from harness.runner import evidence, selection
from harness.runner.executor import Batch, Executor, serial_batches
from harness.runner.gpu import placement
from harness.runner.launch import protocol
from harness.runner.request import RunRequest
from harness.runner.reruns import Reruns
from harness.runner.sanitize.explain import Explainer
from harness.runner.sanitize.tools import Toolbox
from harness.runner.scheduling import schedule


@dataclass(kw_only=True)
class Supervisor:
    """Splits the tests of a run into batches, and has the executor run them.

    The batches run in this order:

    1. The common tests, on xdist's workers.
    2. The tests that marks tie together and that xdist might part, in one process.
    3. The tests that the ledger expects to crash or hang, so that they cost the others no restart.
    4. The tests that need GPUs to themselves.
    """

    executor: Executor
    request: RunRequest
    toolbox: Toolbox
    #: The one tool that this pass runs under, or none.
    tool: Sanitizer
    #: In a later pass of `--sanitize all`, the tests to run, by the ids that the first gave them.
    repeats: Collection[str] | None
    #: The user has chosen some of the suite's tests.
    is_selection: bool
    shard_durations: Mapping[str, float]

    #: The collected tests that were left to the other shards.
    elsewhere: tuple[str, ...] = ()
    has_collected: bool = False
    #: pytest's `--lf` or `--sw` has left tests out.
    left_tests_out: bool = False
    _batches: list[Batch] = field(default_factory=list)
    _sanitize: protocol.Sanitize | None = None

    def __post_init__(self) -> None:
        self._tracker = self.executor.tracker
        self._named = selection.scopes_of(self.request.only)

    def run(self, workers: int | None) -> None:
        """Run all batches and reruns.

        If the retries bring the run back under --maxfail, the tests that it had stopped run too.
        """
        self._prepare_sanitizer()
        self._reruns = Reruns(self.executor, self._sanitize)
        files = selection.files_of(self._named, self.executor.command.cwd) if self._named else None
        if files is not None:
            files = sorted({*files, *self.request.imports})
        first = Batch(
            self._add_result,
            on_collected=self._split_into_batches,
            files=files,
            workers=workers,
            sanitize=self._sanitize,
        )
        self._batches.append(first)
        while True:
            for batch in self._batches:  # Running the first batch appends the others.
                self.executor.run_batch(batch)
            had_reached_maxfail = self._tracker.reached_maxfail
            self._reruns.rerun_held_back()
            self._reruns.retry(self.request.retries)
            if self._tracker.reached_maxfail or not had_reached_maxfail:
                break
        self.executor.finish()
        if self.request.check_order:
            self._reruns.check_order_dependence()
            if self._sanitize:
                Explainer(self._reruns, self.toolbox, self._sanitize).explain()
        if self.has_collected and not self._tracker.problems and self.repeats is None:
            self._check_that_something_ran()

    def _prepare_sanitizer(self) -> None:
        """Get the settings of this pass's tool. A run that will need a program tries it first."""
        if self.tool is not Sanitizer.NONE and self.request.sanitizer.needs_compute_sanitizer:
            self.executor.wait_for_checks()  # A GPU that doesn't work is not the program's fault.
            self.toolbox.program(self.executor.tick)
        self._sanitize = self.toolbox.settings(self.tool, self.executor.tick)

    def _check_that_something_ran(self) -> None:
        if not self.elsewhere:
            evidence.require_tests(self._tracker)
        if self.executor.gpus and not self._named:
            evidence.require_gpu_use(self._tracker, len(self._reruns.never_run))
        # A trial, which brings its own environment, only has to behave as its red run did.
        if self.request.sanitizer is Sanitizer.GUARD and not (self._named and self.request.env):
            evidence.require_guarded_memory(self._tracker, may_lack_arrays=bool(self._named))
        if not (self.is_selection or self.request.shard):
            evidence.require_more_than_skips(self._tracker)

    def _split_into_batches(
        self, collected: protocol.Collected, slots: Sequence[Slot]
    ) -> list[str] | None:
        """Register this run's tests, queue the batches that run apart, and return the rest.

        Return None if the named tests may need others, in files that were not collected.
        """
        real = self._real_names(collected.tests)
        self._named = {real.get(name, name) for name in self._named}
        tests = self._keep_named(collected.tests)
        if self._batches[0].files is not None and self.executor.ties.reach_other_files(tests):
            return None
        if self.request.with_dependents:
            self._named |= set(self.executor.ties.dependents_of(tests))
            tests = self._keep_named(collected.tests)
        self.has_collected = True
        if self.request.in_order:
            scopes = map(scope_of, self.request.only)
            tests = selection.in_order(tests, [real.get(name, name) for name in scopes])
        if self.repeats is None:
            tests = self._keep_red_before(self._keep_this_shard(tests))
        else:
            tests = [test for test in tests if self._tracker.reported_id(test) in self.repeats]
        self.is_selection |= self.left_tests_out or collected.names_paths
        self._tracker.tests = tests + self._named_but_absent(collected.tests)
        self.executor.progress.collected(len(tests) + len(self._tracker.results))
        if self.request.collect_only:
            return []
        for test in tests:
            if need := collected.needs.get(test):
                if self.request.is_timed:  # It has a GPU to itself in any case.
                    need = replace(need, exclusive=False)
                self._place(test, placement.place(need, self.executor.gpus, slots))
        return self._queue_batches([test for test in tests if test not in self._tracker.results])

    def _queue_batches(self, tests: list[str]) -> list[str]:
        """Queue a batch for each kind of test that runs apart, and return the common tests."""
        ties, workers = self.executor.ties, self._batches[0].workers or 0
        # A tie runs on the most GPUs that any of its tests has reserved.
        by_size = sorted(self._reruns.reserved.items(), key=lambda pair: len(pair[1]))
        of_tie = {ties.leader_of(test): gpus for test, gpus in by_size}
        self._reruns.reserved = reserved = {
            test: gpus for test in tests if (gpus := of_tie.get(ties.leader_of(test)))
        }
        common: list[str] = []
        tied: list[str] = []
        expected_to_die: list[str] = []
        for test in tests:
            if test in reserved:
                continue
            if test in ties:
                is_parted = workers > 1 and ties.would_be_parted(test, self.executor.dist)
                (tied if is_parted else common).append(test)
            else:
                (expected_to_die if self._tracker.expects_death(test) else common).append(test)
        if not common:
            common, expected_to_die = expected_to_die, []
        # A dead worker's replacement collects again, which is quick in a launch of few files.
        workers = min(workers, len(expected_to_die) // 2)
        sanitize = self._sanitize
        self._batches += [
            Batch(self._add_result, dict.fromkeys(tied), sanitize=sanitize),
            Batch(
                self._add_result, dict.fromkeys(expected_to_die), workers=workers, sanitize=sanitize
            ),
            *serial_batches(reserved, reserved, self._reruns.add_or_hold_back, False, sanitize),
        ]
        return common

    def _real_names(self, collected: list[str]) -> dict[str, str]:
        """Return pytest's id for each test that the request knows under another."""
        known, real = dict.fromkeys(self.request.known_ids), {}
        # Cases are paired by their order, which a plugin that has a seed may have shuffled.
        if known and not self.executor.output.seed_args:
            real = selection.pair_renamed(known, known, collected)
            self._tracker.aliases = {here: there for there, here in real.items()}
        masked = selection.masked_ids(collected, self._tracker.public_id) if self._named else {}
        return real | masked

    def _keep_red_before(self, tests: list[str]) -> list[str]:
        """Carry out pytest's `--lf` or `--sw` by the harness's own record of what was red."""
        options = self.executor.options
        if not options or not (options.last_failed or options.resumes):
            return tests
        masked = selection.masked_ids(tests, self._tracker.public_id)
        red = {masked.get(name, name) for name in selection.scopes_of(self.request.red_before())}
        red |= set(self.executor.ties.dependents_of(red))
        kept = selection.red_before(tests, red, resumes=not options.last_failed)
        self.left_tests_out = len(kept) < len(tests)
        return kept

    def _keep_named(self, tests: list[str]) -> list[str]:
        return [test for test in tests if not self._named or test_ids.is_under(test, self._named)]

    def _named_but_absent(self, tests: list[str]) -> list[str]:
        """Return the ids that the request names and pytest did not find. They end as `missing`."""
        if not self._named:
            return []
        found = {
            owner for test in (*tests, *self._tracker.results) for owner in test_ids.owners(test)
        }
        return [
            name
            for name in sorted(self._named - found)
            if not test_ids.is_under(name, self._tracker.results)
        ]

    def _keep_this_shard(self, tests: list[str]) -> list[str]:
        if not self.request.shard:
            return tests
        index, count = self.request.shard
        together: dict[str, list[str]] = {}
        for test in tests:
            together.setdefault(self.executor.ties.leader_of(test), []).append(test)
        shards = schedule.shard_of(together.values(), self.shard_durations, count)
        self.elsewhere = tuple(test for test in tests if shards[test] != index)
        return [test for test in tests if shards[test] == index]

    def _place(self, test: str, place: tuple[Gpu, ...] | placement.UnmetNeed | None) -> None:
        """Skip a test whose needs this machine can't meet, or reserve the GPUs that it needs."""
        if isinstance(place, placement.UnmetNeed):
            self._reruns.never_run.add(test)
            self._tracker.add(Result(test, Outcome.SKIPPED, Verdict.MISSING, reason=place.reason))
        elif place:
            self._reruns.reserved[test] = place

    def _add_result(self, result: Result) -> None:
        """Store a result, or hold its test back for a rerun whose result is to count."""
        if self._reruns.holds_back(result):
            return
        if not self._named or self._concerns_named_tests(result.id):
            self._tracker.add(result)

    def _concerns_named_tests(self, name: str) -> bool:
        """Say whether an id lies under one that the request names, or holds one."""
        scope = scope_of(name)
        return test_ids.is_under(scope, self._named) or any(
            test_ids.is_under(test, [scope]) for test in self._named
        )
