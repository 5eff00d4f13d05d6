# Every key of an entry, and of `when`.
- test: tests/test_kinds.py::test_broken[*]
  reason: No float16 solve.
  when:
    suite: gpu
    python: ">=3.11"
    packages: {alpha: "<9", beta: "*"}
    platform: linux
    arch: [x86_64, aarch64]
    cuda: 13
    driver: ">=500"
    gpu: [H100, Double]
    compute-capability: 9.0
  outcome: error
  raises: ArithmeticError
  match: float\d+
  issue: https://tracker.example/123
  expires: 2999-06-01
- test: [tests/test_kinds.py::test_crash, tests/test_kinds.py::test_sticky]
  reason: The kernel writes out of bounds.
  outcome: [crashed, timeout]
  raises: [SIGKILL, CUDA_ERROR_ILLEGAL_ADDRESS]
- test: "*::test_fixed"
  reason: It rounds down.
- test: tests/test_kinds.py::test_flaky
  reason: It races.
  flaky: true
- test: tests/test_kinds.py::test_regression
  reason: Only on old cards.
  when: {compute-capability: "<8"}
