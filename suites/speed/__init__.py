"""Speed cliffs and benchmarks. Only the `speed` suite collects this folder."""
