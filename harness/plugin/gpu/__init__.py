"""The plugin's view of the GPU.

- `driver.py` calls the CUDA driver, and finds sticky errors.
- `check.py` says after each step whether the process is fit for more tests.
- `usage.py` measures whether a test used the GPU, and its peak memory there.
- `probe.py` is a program that checks the driver and the libraries, outside pytest.

Watching a test never creates a CUDA context or imports a GPU library. The runner loads this folder
as a package of its own to start the probe, so `probe.py` and `driver.py` must import neither pytest
nor anything from the folder above.
"""
