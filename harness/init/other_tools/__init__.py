"""Reading what a project has already told other tools.

- `translate.py` has `SuiteSettings`, which most readers return, and the translations they share.
- `resolver.py` translates the options of uv and pip, whether they are keys, variables or flags.
- `variables.py` parts the variables for the tests from those for the resolver.
- `pytest_config.py` finds pytest's settings, and the plugins that they need.
- `uv.py` reads uv's settings, workspace and sources.
- `hatch.py` reads Hatch's environments, and `tox.py` tox's base environment.
- `pixi.py` chooses among the environments of `pixi.lock`.
- `project_managers.py` reads the tables of PDM and Poetry.
- `xdist.py` reads whether the tests run in parallel, and on how many workers.
- `lock_files.py` reads the pins in the locks of PDM, Poetry and uv.
- `gitlab_stages.py` reads the stages of an existing GitLab pipeline.

The files are only read, and none of these tools is run. What a suite can't express becomes a note
for the user, through `left_out`.
"""
