"""A workflow run: which of its jobs wait, run or are skipped, and what each leaves behind."""

import io
import zipfile
from dataclasses import dataclass, field, replace

from tests.support.forge.runners import Exit
from tests.support.github.actions import JobSpec, combined

#: This job only starts a turn of the bot, which the tests do themselves. It passes by itself.
WAKE = "harness:wake"
CONCLUSIONS = {
    "success": "success",
    "failed": "failure",
    "canceled": "cancelled",
    "skipped": "skipped",
}


@dataclass(eq=False)
class Job:
    name: str
    plan: JobSpec = field(repr=False)
    attempt: int
    #: A job gets its id, and is listed, only once the jobs that it needs have ended.
    id: int | None = None
    status: str = "pending"
    #: It will run if the jobs before it pass.
    is_expected: bool = True
    #: It ran in an earlier attempt, and a rerun has listed it again.
    is_copy: bool = False
    started_at: int = 0
    completed_at: int | None = None
    #: The conclusion of each step, by its name.
    steps: dict = field(default_factory=dict)
    runner: dict | None = None
    trace: str = ""
    artifacts: dict = field(default_factory=dict)


@dataclass
class Upload:
    id: int
    name: str
    files: dict
    created_at: int
    expired: bool = False

    def zipped(self):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for path, content in self.files.items():
                archive.writestr(path, content)
        return data.getvalue()


class Run:
    def __init__(self, world, number, file, workflow, branch, sha, source, user):
        self.world, self.id, self.file, self.workflow = world, number, file, workflow
        self.ref, self.sha, self.source, self.user = branch, sha, source, user
        self.created_at = self.appears_at = world.now
        #: The last list that should have had it did not, since it had yet to appear.
        self.was_missed = False
        #: It was dispatched although the same build had a run, which had not been missed.
        self.is_needless = False
        self.status, self.attempt, self.uploads = "running", 1, []
        #: Every job of every attempt, with those that were skipped or copied.
        self.everything = [Job(plan.name, plan, 1) for plan in workflow.jobs]
        self._advance()

    @property
    def has_appeared(self):
        return self.world.now >= self.appears_at

    @property
    def latest(self):
        return [job for job in self.everything if job.attempt == self.attempt]

    @property
    def jobs(self):
        """The last attempt at each job that is a part of this kind of build."""
        return [job for job in self.latest if job.is_expected and job.name != WAKE]

    @property
    def attempts(self):
        own = [job for job in self.everything if not job.is_copy]
        return [job for job in own if job.is_expected and job.name != WAKE]

    def job(self, name):
        return next(job for job in self.jobs if job.name == name)

    def _advance(self, is_cancelled=False):
        """Queue or skip each job whose needs have ended, and end the run with its last job."""
        results, busy = {}, set()
        for job in self.latest:
            plan = job.plan
            if job.id is None:
                before = {key: combined(some) for key, some in results.items()}
                job.is_expected = self.workflow.should_run(plan, before, is_cancelled=is_cancelled)
                if busy.isdisjoint(plan.needs):
                    self._release(job, is_first=plan.id not in results)
            if job.status == "pending":
                busy.add(plan.id)
            hoped = "success" if job.is_expected else "skipped"
            results.setdefault(plan.id, []).append(CONCLUSIONS.get(job.status, hoped))
        if not busy:
            seen = {job.status for job in self.latest}
            ending = next((one for one in ("failed", "canceled", "success") if one in seen), None)
            self.status = "canceled" if is_cancelled else ending or "skipped"

    def _release(self, job, is_first):
        job.id, job.started_at = next(self.world.ids), int(self.world.now)
        if not job.is_expected:
            # A matrix that is skipped is never expanded.
            job.status, job.name, job.completed_at = "skipped", job.plan.raw_name, job.started_at
            if not is_first:
                self.everything.remove(job)

    def play(self, runner, is_cancelled=False):
        """Run the jobs that are pending. `runner(run, job)` gives each one's `Exit`."""
        while queued := [job for job in self.latest if job.id and job.status == "pending"]:
            for job in queued:
                job.started_at = int(self.world.tick(1))
                self._end(job, Exit() if job.name == WAKE else runner(self, job))
            self._advance(is_cancelled)

    def _end(self, job, ended):
        job.completed_at = int(self.world.tick(1))
        job.status, job.trace = "failed" if ended.code else "success", ended.output
        job.runner = {"id": sum(ended.runner.encode()) % 100, "description": ended.runner}
        failed = _failed_step(ended)
        job.steps = {"Set up job": "success"}
        for index, step in enumerate(job.plan.spec["steps"]):
            name = step.get("name", f"Step {index}")
            if failed is None and "run" in step:
                job.steps[name] = None  # The runner was lost here, and uploads nothing.
                job.status = "canceled" if "timeout" in ended.reason else "failed"
                return
            if "failure" in job.steps.values():
                job.steps[name] = "success" if "if" in step else "skipped"
            else:
                is_it = failed and failed in step.get("uses", "run")
                job.steps[name] = "failure" if is_it else "success"
        if failed in ("", "run"):
            self._upload(job, ended)

    def _upload(self, job, ended):
        for name, folder in self.workflow.uploads(job.plan):
            left = dict(ended.artifacts)
            if ended.code:
                left.setdefault(f"{folder}/exit-code", f"{ended.code}\n".encode())
            kept = {p: data for p, data in left.items() if p.startswith(f"{folder}/") and data}
            job.artifacts |= kept
            if files := {path.removeprefix(f"{folder}/"): data for path, data in kept.items()}:
                self.uploads = [other for other in self.uploads if other.name != name]
                self.uploads.append(Upload(next(self.world.ids), name, files, job.completed_at))

    def cancel(self):
        """Cancel the queued jobs. One that always runs outlives that, and misses their reports."""
        for job in self.latest:
            if job.id and job.status == "pending":
                job.status, job.completed_at = "canceled", int(self.world.now)
        self._advance(is_cancelled=True)
        self.play(lambda *_: Exit(1), is_cancelled=True)

    def rerun_failed(self):
        """Run the failed and the cancelled jobs again, with all that depend on them."""
        before, again = {job.plan: job for job in self.latest}, set()
        self.attempt, self.status = self.attempt + 1, "running"
        for plan in self.workflow.jobs:
            job = before.get(plan)
            if again.intersection(plan.needs) or (job and job.status in ("failed", "canceled")):
                again.add(plan.id)
                self.everything.append(Job(plan.name, plan, self.attempt))
            elif job:
                copy = replace(job, id=next(self.world.ids), attempt=self.attempt, is_copy=True)
                self.everything.append(copy)
        self._advance()


def _failed_step(ended):
    """Return the action that failed, `run` for the script, "" for none, or None if none ended."""
    if not ended.code:
        return ""
    if ended.reason != "script_failure":
        return None
    if ended.sections and "step_script" not in ended.sections:
        return "actions/checkout"
    return "actions/upload-artifact" if "upload_artifacts_on_success" in ended.sections else "run"
