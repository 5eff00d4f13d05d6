pythons: ["3.11", "3.12"]
ledger: ledger.yaml
suites:
  cpu: &cpu
    paths: [tests/test_packages.py]
    requires: ["beta>=1", "absent; sys_platform == 'win32'"]
    requires-files: [requirements-test.txt]
    project:
      path: .
      extras: [fast]
      groups: [test]
      install: false
      editable: false
      build-isolation: false
    indexes: ["${EXTRA_INDEX}"]
    platform: x86_64-manylinux_2_34
    env: {DEMO_MODE: "1"}
    pytest-args: [-m, not slow]
    timeout: 60
    workers: 0
  gpu:
    <<: *cpu
    paths: [tests]
    cuda:
      12: ["zeta @ git+file:///home/user/zeta@main"]
      13: [kernels-cuda13]
    indexes:
      - {url: "${CUDA13_INDEX}", cuda: 13}
gitlab:
  install: git+https://git.example/group/harness@a594f97
  image: images.example/python:{python}
  setup: [echo ready]
  stage: verify
  jobs:
    cpu: {shards: 2}
    gpu:
      pythons: ["3.11"]
      cuda: [13]
      shards: 2
      tags: [gpu, "cuda{cuda}"]
      image: images.example/cuda:{cuda}
      flags: [--retries, "1"]
  bump-tags: [big]
  trigger: homu
  try-role: reporter
  approve-role: owner
  required: [lint]
  optional: ["*:py3.10"]
  batch-size: 4
  retries: 1
  timeout: 7200
