"""Scripted runners. A runner is a function of a pipeline and a job, and returns an `Exit`."""

from dataclasses import dataclass, field

CPU, GPU, REPORT = "harness:cpu:py3.12", "harness:gpu-cuda13:py3.12", "harness:report"


@dataclass(frozen=True)
class Exit:
    """How a job ends, in GitLab's words. With any other `reason`, its runner was lost."""

    code: int = 0
    reason: str = "script_failure"
    runner: str = "runner-a"
    output: str = ""
    artifacts: dict = field(default_factory=dict)
    #: The parts of the job that the runner began, as its log names them.
    sections: tuple = ("get_sources", "step_script", "upload_artifacts_on_failure")
    #: The files that the job leaves in its cache's folders, and in the `.git` of its work tree.
    cached: dict = field(default_factory=dict)
    left_in_git: dict = field(default_factory=dict)


def failing(*names, code=1, **how):
    """Return a runner on which the jobs with these names fail, and so the report's job."""

    def run(pipeline, job):
        red = job.name == REPORT and any(other.status == "failed" for other in pipeline.jobs)
        return Exit(code, **how) if job.name in names else Exit(int(red))

    return run
