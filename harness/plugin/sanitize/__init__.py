"""Finds GPU memory bugs in the tests of one process, for `--sanitize`.

Each array library is made to take its memory from us. Under the guard, that memory is fenced and
checked. Under compute-sanitizer, it comes straight from the driver, so that no pool hides a bug.

- `watch.py` is what the recorder talks to. It checks for findings after each step.
- `allocator.py` serves the libraries, and counts what goes unguarded.
- `libraries/` connects CuPy, PyTorch and Numba to the allocator as they are imported.
- `guard.py` is the guard's heap. `pages.py` maps its memory, and `scan.py` checks it.
- `unpooled.py` is the heap under compute-sanitizer, and `log.py` reads that program's reports.
- `device.py` has the calls of the driver that both heaps make.
- `findings.py` describes an array, and words a finding as a failure.

What must always hold:

- A finding ends its process. So nothing has to be repaired, and no later test is blamed for it.
- An allocation is either guarded or counted as unguarded, with the reason.
- Freeing takes no lock, since the garbage collector may do it anywhere. Under the guard, it does
  not wait for the GPU either.
"""
