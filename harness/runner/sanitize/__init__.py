"""What a run needs for `--sanitize`. The checks themselves are in `harness.plugin.sanitize`.

- `tools.py` turns a tool's name into the settings of a launch.
- `compute_sanitizer.py` finds NVIDIA's program, and tries whether it works on this machine.
- `fallback.py` says which failures are the sanitizer's doing, and how such a test runs again.
- `explain.py` reruns regressions to learn the kind, the array and the kernel of each.
- `merging.py` gives each test one result from the passes of `all`.

What must always hold:

- A rerun that explains never changes a verdict. One that falls back is counted in the report.
- A tool that did not work proves nothing, so its run is never green.
"""
