"""Making locks from what the suites ask for.

- `resolver.py` resolves one lock with uv.
- `alignment.py` gives a package the same version in all locks of one Python, where they allow it.
- `plan.py` uses both to work out every lock of a project, and then writes them.

No pin moves unless it must or was asked to, and that includes the commit of a git pin. Either all
locks are written or none is.
"""
