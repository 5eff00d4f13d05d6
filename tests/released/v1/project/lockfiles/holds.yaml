# Packages held back. `harness bump` adds and lifts holds; `harness lock --upgrade` respects them.
# Edit freely, but put notes in `reason`: comments are not kept.
format: 1
holds:
- package: alpha
  at: '1.1'
  reason: 'alpha 1.2 turns tests red: AssertionError: assert False + where False = <module ''alpha'' from
    ''alpha/__init__.py''>.OK'
  first-bad: '1.2'
  tests:
  - tests/test_packages.py::test_alpha
  pythons:
  - '3.11'
  found-in: cpu
