"""Installing the projects under test into a locked environment.

- `built.py` has the small values that an environment keeps or shows.
- `build.py` has `ProjectBuild`, which says whether an earlier build is still good.
- `inputs.py` records what a build read, and finds what has changed since.
- `tree.py` lists all the files that a build could read, and tells cheaply when one changes.

A warm run needs only those. A build also needs these:

- `sources.py` tells from the project's files how it is laid out, and so how to install it.
- `install.py` builds and installs the project.
- `recorder.py` works out the record of its inputs.
- `tracing.py` learns from the kernel which files the build opens.
- `copying.py` copies the sources for the build of a wheel.
- `editable.py` makes a project that was installed from a wheel import its live sources.

`wheel.py` installs a wheel that was built elsewhere, in place of all that.

The tests import the project under test, and never a release of it. A wheel is built in a copy of
the sources, so environments never share compiled files. A file counts as an input of the build
unless the build is known not to have read it, or the suite excludes it.
"""
