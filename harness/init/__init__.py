"""`harness init`: setting the harness up in a project that does not have it yet.

- `adoption.py` is where to start. It plans each file to add, and the notes for the user.
- `draft.py` drafts the first `harness.yaml`, and makes its locks.
- `dependencies.py` chooses what the tests need, from all the places where a project may list it.
- `gpu.py` notices CuPy, PyTorch or JAX, and drafts the GPU suite.
- `install_source.py` finds where other machines can install the harness from.
- `other_tools/` reads the settings and locks of pytest, tox, Poetry and other tools.

What must always hold:

- Nothing here writes to the project. The command writes all the planned files at the end, so an
  `init` that fails leaves nothing behind.
- No file that exists is changed. If one needs new lines, a note gives them to the user.
- A requirement or a variable that can't be carried over is named in a note.
- A URL that holds a credential stays out of `harness.yaml`.
"""
