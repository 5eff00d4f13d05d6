"""The plan of jobs as GitHub Actions workflows, and what a job learns from its runner.

- `workflows.py` says which workflow holds which jobs, what starts it, and when each job runs.
- `steps.py` turns one job of the plan into steps, and has the two jobs that only GitHub needs.
- `files.py` keeps the project's files in step with all that.
- `own.py` reads the project's own workflows, for what would go wrong beside ours.
- `running.py` reads the variables of the job that this process runs in.
- `annotations.py` writes the summary and the annotations of the final job.

No expression stands in a script: what an event brings goes through a variable. Only jobs on the
default branch save a cache. A job whose token can write runs no code of a request or of a new
release, and unpacks nothing that such code wrote.
"""
