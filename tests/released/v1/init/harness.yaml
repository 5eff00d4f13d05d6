pythons: ["3.11"]
suites:
  cpu:
    paths: [tests]
    requires-files: [requirements.txt]
gitlab:
  install: ./.ci/gpu_regression_harness-0.1.0-py3-none-any.whl
