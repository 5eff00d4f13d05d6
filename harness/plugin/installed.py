"""Notices a module that came from the sources although the run is meant to test a wheel.

The environment has a finder for such a wheel, but pytest can go around it: with
`--import-mode=importlib`, and for a package that is also a pytest plugin.
"""

from __future__ import annotations

import os
import re
import sys

#: The modules of the finders have names that start with this. They list their wheel's modules.
_FINDERS = "_harness_project_"
#: A wheel may ship its tests, and pytest still takes those from the suite's paths.
_OF_TESTS = re.compile(r"(^|\.)(tests?(\.|$)|conftest$|test_[^.]*$|[^.]*_test$)")


def module_from_sources() -> str | None:
    """Return a sentence about the first module of a wheel that was imported from anywhere else."""
    for finder in [
        module for name, module in list(sys.modules.items()) if name.startswith(_FINDERS)
    ]:
        for name in getattr(finder, "INSTALLED", ()):
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            is_stray = isinstance(file, str) and not file.startswith(finder.SITE + os.sep)
            if is_stray and not _OF_TESTS.search(name):
                return f"{name} was imported from {file}, and not from the wheel under test"
    return None
