"""What a run needs for a GPU suite.

- `libraries.py` knows which packages are GPU libraries, and which of them clash.
- `probe.py` tries the driver and the libraries in a process of its own, and explains a failure.
- `health.py` runs probes beside the tests, and tells the machine's faults from the tests'.
- `placement.py` finds the GPUs for a test whose `gpu` mark has needs.
- `kernel_cache.py` keeps compiled kernels from one run to the next.

The harness's own process never creates a CUDA context, since a context takes memory from the tests
and a broken driver can hang it. A GPU that fails is never evidence against the code.
"""
