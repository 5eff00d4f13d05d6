"""Installing the project under test into a locked environment.

- `sources.py` lists the project's files, and tells which of them a build depends on.
- `build.py` builds and installs the project, and tells when it must be built again.
- `editable.py` makes a project that was installed from a wheel import its live sources.

The tests import the project under test, and never a release of it. A wheel is built in a copy of
the sources, so environments never share compiled files.
"""
