"""The commands that set a project up, and check that it can run. Each file is one command.

- `init.py` writes the first config, locks, noxfile and CI files.
- `lock.py` writes, upgrades and checks the locks.
- `env.py` builds the environment of a lock.
- `wheels.py` fills a folder with the wheels of the locks, for a machine that has no index.
- `doctor.py` says whether this machine can run a suite.
- `schema.py` prints the JSON Schema of the config or the ledger.

Nothing is imported here, so that a command never pays for the imports of another.
"""
