"""`harness init`: setting the harness up in a project that does not have it yet.

- `adoption.py` is where to start. It plans each file to add, and the notes for the user.
- `draft.py` drafts the first `harness.yaml`, from what these find:
  - `paths.py` finds what pytest collects when it is given no path.
  - `dependencies.py` chooses what the tests need, from all the places where a project may list it.
  - `projects.py` lists the project under test, and the local packages that it needs.
  - `gpu.py` notices CuPy, PyTorch or JAX, and drafts the GPU suite.
  - `floors.py` finds the floors for which the suite `oldest` is offered.
- `locking.py` makes the locks, and `lock_failure.py` finds the line to change if it can't.
- `comparison.py` checks that the suite collects what pytest alone does, unless `cost.py` finds its
  environment too dear.
- `noxfile.py` has the file of the nox sessions.
- `install_source.py` finds where other machines can install the harness from.
- `other_tools/` reads the settings and locks of pytest, uv, tox, Hatch, pixi and other tools.

What must always hold:

- Planning writes nothing to the project. The command writes all the planned files at once, and
  only then compares.
- If the locks can't be made, no file that is derived from the config is planned, since the user is
  about to change it.
- No file that exists is changed. If one needs new lines, a note gives them to the user.
- A test path, a requirement, a variable or a setting of the resolver that can't be carried over is
  named in a note.
- A URL that holds a credential stays out of `harness.yaml`.
"""
