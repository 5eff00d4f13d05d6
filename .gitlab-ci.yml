# The suites' jobs, the scheduled bump and the bot are in the included file, which `harness ci`
# writes from harness.yaml. docs/gitlab.md explains the setup.
include:
  - local: .gitlab/harness.yml

.check:
  extends: .harness
  image: python:3.12
  interruptible: true
  # Tried code can write any cache, so only the pipelines that decide nothing read one.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/

.nox:
  extends: .check
  variables:
    HARNESS_CACHE_WHEELS: "1"
  cache:
    key:
      files: [pyproject.toml]
      prefix: $CI_JOB_NAME_SLUG
    paths: [.harness/cache/uv]
    policy: $HARNESS_CACHE_POLICY

lint:
  extends: .nox
  script:
    - uv tool run nox -s lint

locks:
  extends: .check
  script:
    - harness lock --check
    - harness broken check
    - harness ci --check

tests:
  extends: .nox
  script:
    # The tests open the report in a browser. The image has the C compiler that they need too.
    - command -v chromium || (apt-get update -q && apt-get install -y -q --no-install-recommends chromium) || exit 3
    - uv tool run nox -s tests -- -n auto --dist worksteal --junitxml=.harness/junit.xml
  artifacts:
    when: always
    reports:
      junit: .harness/junit.xml
