"""Making locks from what the suites ask for.

- `plan.py` works out every lock of a project, and then writes them.
- `substitution.py` refuses a namesake in place of a private package that has vanished.
- `gpu_caps.py` holds a CPU suite back to what its GPU twin's library allows.
- `suite.py` resolves the lock of one suite, and `nightly.py` does so for each run of a nightly one.
- `oldest.py` says which packages go to their floors, and `lowering.py` takes them there.
- `dates.py` limits a resolution to the releases of a past day.
- `installable.py` keeps out releases that have no file for a Python, and `runnable.py` says which
  pytest is too old for one.
- `resolver.py` makes one resolution with uv.

No pin moves unless it must or was asked to, and that includes the commit of a git pin. No suite
moves another, except through the caps of a GPU library. Either all locks are written or none is.
"""
