# Tests that are known to fail, and how. `harness broken add --reason TEXT` lists those of the
# last run. An entry looks like this:
#
# - test: tests/test_io.py::test_read[gzip-*]
#   reason: The reader does not know gzip yet.
#   raises: NotImplementedError
