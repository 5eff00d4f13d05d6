# Where CuPy differs from NumPy, as seen with CuPy 14.2 on an H100 and an H200. The format is in docs/ledger.md.

# Accesses outside an array, which only a sanitizer sees.

- test: suites/test_bounds.py::test_digitize_with_nothing_but_nan_for_bins
  reason: >-
    cupy_searchsorted_kernel skips the NaNs with `while (_isnan(bins[left]) && left < n_bins)`,
    which reads one bin past the end.
  when: {suite: gpu, sanitize: [guard, memcheck], packages: {cupy: "<15"}}
  raises: CUDA_ERROR_ILLEGAL_ADDRESS

- test: suites/test_bounds.py::test_the_widths_of_peaks_that_do_not_fill_a_block_of_threads
  reason: >-
    _check_prominence_invalid has no bounds check, so the spare threads of its last block read
    three arrays past their ends, and write a fourth.
  when: {suite: gpu, sanitize: [guard, memcheck], packages: {cupy: "<15"}}
  raises: CUDA_ERROR_ILLEGAL_ADDRESS

- test: suites/test_bounds.py::test_a_periodic_search_tree_whose_last_node_has_one_child
  reason: >-
    knn_periodic and query_ball_periodic check that the far child of a node exists, but measure
    the distance to the close one in any case, and so read past the end of the tree.
  when: {suite: gpu, sanitize: [guard, memcheck], packages: {cupy: "<15"}}
  raises: CUDA_ERROR_ILLEGAL_ADDRESS

# Wrong results.

- test: suites/test_layouts.py::TestOverlap::test_assigning_a_shifted_view
  reason: >-
    Assignment between contiguous views is a cudaMemcpy, with no check for overlap. Its threads
    race, so some elements are copied after they were overwritten.
  when: {suite: gpu, packages: {cupy: "<15"}}
  flaky: true
  raises: AssertionError
  match: int64 elements differ

- test:
    - suites/test_sorting.py::test_nan_sorts_last[-nan-66-float32]
    - suites/test_sorting.py::test_nan_sorts_last[-nan-66-float64]
  reason: One-dimensional floats go through a radix sort, which puts a NaN with its sign bit set first.
  when: {suite: gpu, packages: {cupy: ">=13.4,<15"}}
  raises: AssertionError
  match: 'index \(0,\): got nan, want -inf'
  issue: https://github.com/cupy/cupy/pull/8446

- test: suites/test_types.py::test_the_remainder_of_a_division_by_infinity
  reason: remainder is x - floor(x / y) * y, and 0 * inf is NaN.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: AssertionError
  match: got nan, want 3.0
  issue: https://github.com/cupy/cupy/issues/8807

- test: suites/test_types.py::test_a_remainder_of_zero_has_the_sign_of_the_divisor
  reason: remainder is x - floor(x / y) * y, and x - x is +0.0.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: AssertionError
  match: got 0.0, want -0.0

# Other results, by design.

- test: suites/test_types.py::test_a_denormal_survives_multiplication_by_one[float32]
  reason: Kernels are compiled with -ftz=true, which flushes float32 denormals to zero.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: AssertionError
  match: got 0.0, want 1e-45
  issue: https://github.com/cupy/cupy/issues/8382

- test: suites/test_types.py::test_a_cast_out_of_range_gives_what_the_host_gives
  reason: C++ leaves such a cast undefined. The GPU saturates, and x86 does not.
  when: {suite: gpu, arch: x86_64, packages: {cupy: "<15"}}
  raises: AssertionError
  match: got (0|2147483647), want

- test: suites/test_reductions.py::test_a_long_float16_scan_gives_what_the_host_gives
  reason: NumPy adds one element at a time and stalls at 2,048. CuPy's parallel scan is nearer the truth.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: AssertionError
  match: want 2(\.048e\+03|048)

# No error or warning, since a check of the values would make the host wait for the device.

- test: suites/test_indexing.py::test_an_index_array_out_of_range_raises
  reason: The entries of an index array wrap around.
  when: {suite: gpu, packages: {cupy: "<15"}}
  match: DID NOT RAISE

- test: suites/test_elementwise.py::test_an_integer_to_a_negative_power_raises
  reason: The exponents are not checked, and the result is 0.
  when: {suite: gpu, packages: {cupy: "<15"}}
  match: DID NOT RAISE

- test: suites/test_linalg.py::test_a_matrix_that_has_no_such_factor_raises
  reason: cuSOLVER's status is read only under cupyx.errstate(linalg="raise").
  when: {suite: gpu, packages: {cupy: "<15"}}
  match: DID NOT RAISE
  issue: https://github.com/cupy/cupy/issues/7443

- test: suites/test_warnings.py::test_division_by_zero_warns
  reason: Kernels report no floating-point exceptions.
  when: {suite: gpu, packages: {cupy: "<15"}}
  match: DID NOT WARN

# Missing features.

- test:
    - suites/test_reductions.py::test_reduce[maximum-*]
    - suites/test_reductions.py::test_accumulate[maximum]
  reason: Only add and multiply have reduce and accumulate.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: NotImplementedError
  match: not supported yet
  issue: https://github.com/cupy/cupy/issues/7082

- test:
    - suites/test_reductions.py::test_sum_with_initial
    - suites/test_reductions.py::test_sum_with_where
  reason: Reductions take neither initial nor where.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: TypeError
  match: unexpected keyword argument '(initial|where)'
  issue: https://github.com/cupy/cupy/issues/6935

- test: suites/test_indexing.py::test_insert
  reason: CuPy has no insert.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: AttributeError
  match: no attribute 'insert'
  issue: https://github.com/cupy/cupy/pull/6597

- test:
    - suites/test_sorting.py::test_kind[mergesort]
    - suites/test_sorting.py::test_kind[quicksort]
  reason: CuPy's sort is always stable, and refuses the names of algorithms.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: ValueError
  match: kind can only be

- test: suites/test_kernels.py::test_a_lambda_can_be_fused
  reason: The kernel is named after the function, and <lambda> is no name in C++.
  when: {suite: gpu, packages: {cupy: "<15"}}
  raises: CompileException
  match: void <lambda>
  issue: https://github.com/cupy/cupy/issues/3517

# Speed cliffs.

- test:
    - suites/speed/test_cliffs.py::test_view[sum-reversed]
    - suites/speed/test_cliffs.py::test_view[sum-strided]
    - suites/speed/test_cliffs.py::test_view[max-reversed]
    - suites/speed/test_cliffs.py::test_view[max-strided]
  reason: CUB takes contiguous arrays only. Any other is reduced to a scalar by a single block.
  when: {suite: speed, packages: {cupy: "<15"}}
  raises: AssertionError
  match: times as slow
  issue: https://github.com/cupy/cupy/issues/6512
