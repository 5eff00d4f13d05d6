"""A project's CI jobs: which there are, how they are written for a forge, and what they do.

- `matrix.py` says which locks get a job, and which jobs a try or a landing requires.
- `plan.py` describes every job with the frozen values of `jobs.py`, which belong to no forge.
- `gitlab.py` and `github/` render a plan as that forge's YAML, and keep the project's files in step
  with it. `forges.py` chooses between them, and `yaml_text.py` writes the text for both.
- `names.py` spells the names of the jobs and the folders of their reports, and reads names back.
- `branches.py` names the branches that the bot pushes and that the jobs' rules look for.
- `trailers.py` carries the scope of a try, and the wish for `harness why`, in a commit's message.
- `steps.py` is what `harness ci run`, `report` and `bisect` do inside a running job.
- `deadline.py` ends a run before its job's time limit.
- `why.py` runs `harness why` inside a job, within the job's time.

The generated files depend on `harness.yaml` alone. A renderer decides nothing about the jobs: what
should hold on every forge goes in the plan. Only a try or a bisect can be narrowed, never a build
that lands. A job that runs other people's code never gets the bot's token.
"""
