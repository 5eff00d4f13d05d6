pythons: ["3.10", "3.11", "3.12", "3.13", "3.14"]
ledger: suites/known-broken.yaml
suites:
  cpu:
    paths: [suites, docs/testing.md]
    requires: [numpy, scipy]
    pythons: ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]
    workers: auto
  oldest:
    paths: [suites, docs/testing.md]
    requires: ["numpy>=2.2.5", "scipy>=1.13"]
    resolution: oldest
    pythons: ["3.11"]
    workers: auto
  gpu:
    paths: [suites, docs/testing.md]
    pytest-args: [--deselect, docs/testing.md::test_a_transposed_operand_is_no_cliff]  # see speed
    requires: [numpy, scipy]
    workers: auto
    sanitize: guard
    platform: [x86_64-manylinux_2_28, aarch64-manylinux_2_28]
    cuda:
      12: ["cupy-cuda12x[ctk]"]
      13: ["cupy-cuda13x[ctk]"]
  speed:  # opt-in: it needs the GPU to itself
    paths: [suites/speed, docs/testing.md]
    requires: [numpy, pytest-benchmark]
    workers: auto
    bench: {hold: true}
    cuda:
      12: ["cupy-cuda12x[ctk]"]
      13: ["cupy-cuda13x[ctk]"]
gitlab:
  install: .
  required: [lint, locks, tests]
  jobs:
    cpu: {shards: 2}
    gpu: {tags: ["cuda{cuda}"], platforms: [x86_64-manylinux_2_28]}
    speed: {pythons: []}
