include:
  - local: .gitlab/harness.yml
