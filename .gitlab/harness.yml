# Written by `harness ci` from harness.yaml. Edit that, and run it again.

.harness:
  stage: test
  image: python:3.14
  variables:
    GIT_STRATEGY: clone
    HARNESS_CACHE_POLICY: push
  before_script:
    - harness_out="$PWD/$HARNESS_JOB_OUT${HARNESS_JOB_OUT_HAS_SHARD:+/${CI_NODE_INDEX:-1}}"
    - test -z "$HARNESS_JOB_OUT" || trap 'code=$?; test $code = 0 || { mkdir -p "$harness_out" && echo $code > "$harness_out/exit-code"; } || true; exit $code' EXIT
    - test "$HARNESS_CACHE_POLICY" != push || export UV_CACHE_DIR="$PWD/.harness/cold/uv" PIXI_CACHE_DIR="$PWD/.harness/cold/pixi"
    - export HARNESS_CACHE_DIR="$PWD/.harness/cache/harness"
    - test -z "$HARNESS_CACHE_WHEELS" || export UV_CACHE_DIR="$PWD/.harness/cache/uv"
    - export UV_TOOL_DIR="$PWD/.harness/tools" UV_TOOL_BIN_DIR="$PWD/.harness/bin"
    - export PATH="$UV_TOOL_BIN_DIR:$PWD/.harness/uv/bin:$PATH"
    - command -v uv || python3 -m pip install -q --target .harness/uv uv || exit 3
    - uv tool install -q --python '>=3.11' "." || exit 3
  retry:
    max: 2
    exit_codes:
      - 3

harness:cpu:py3.10:
  extends: .harness
  image: python:3.10
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.10/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: $HARNESS_CACHE_POLICY
  parallel: 2
  variables:
    HARNESS_CACHE_WHEELS: '1'
    HARNESS_JOB_OUT: harness-reports/py3.10/cpu
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.10\/cpu\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.10 || uv python install 3.10 || true
    - harness ci run cpu --python 3.10 --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --out "harness-reports/py3.10/cpu/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.10/cpu
    reports:
      junit: harness-reports/py3.10/cpu/*/junit.xml

harness:gpu-cuda12:py3.10:
  extends: .harness
  image: python:3.10
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.10/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.10/gpu-cuda12
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.10\/gpu-cuda12\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.10 || uv python install 3.10 || true
    - harness ci run gpu --python 3.10 --cuda 12 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.10/gpu-cuda12/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.10/gpu-cuda12
    reports:
      junit: harness-reports/py3.10/gpu-cuda12/*/junit.xml

harness:gpu-cuda13:py3.10:
  extends: .harness
  image: python:3.10
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.10/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.10/gpu-cuda13
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.10\/gpu-cuda13\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.10 || uv python install 3.10 || true
    - harness ci run gpu --python 3.10 --cuda 13 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.10/gpu-cuda13/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.10/gpu-cuda13
    reports:
      junit: harness-reports/py3.10/gpu-cuda13/*/junit.xml

harness:cpu:py3.11:
  extends: .harness
  image: python:3.11
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: $HARNESS_CACHE_POLICY
  parallel: 2
  variables:
    HARNESS_CACHE_WHEELS: '1'
    HARNESS_JOB_OUT: harness-reports/py3.11/cpu
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/cpu\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci run cpu --python 3.11 --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --out "harness-reports/py3.11/cpu/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.11/cpu
    reports:
      junit: harness-reports/py3.11/cpu/*/junit.xml

harness:oldest:py3.11:
  extends: .harness
  image: python:3.11
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/oldest.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_CACHE_WHEELS: '1'
    HARNESS_JOB_OUT: harness-reports/py3.11/oldest
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/oldest\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness nightly" || $HARNESS_TASK == "nightly")
      variables:
        HARNESS_WATCHING: '1'
        GIT_DEPTH: '0'
  script:
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci run oldest --python 3.11 --out "harness-reports/py3.11/oldest/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.11/oldest
    reports:
      junit: harness-reports/py3.11/oldest/*/junit.xml

harness:gpu-cuda12:py3.11:
  extends: .harness
  image: python:3.11
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.11/gpu-cuda12
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/gpu-cuda12\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci run gpu --python 3.11 --cuda 12 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.11/gpu-cuda12/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.11/gpu-cuda12
    reports:
      junit: harness-reports/py3.11/gpu-cuda12/*/junit.xml

harness:gpu-cuda13:py3.11:
  extends: .harness
  image: python:3.11
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.11/gpu-cuda13
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/gpu-cuda13\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci run gpu --python 3.11 --cuda 13 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.11/gpu-cuda13/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.11/gpu-cuda13
    reports:
      junit: harness-reports/py3.11/gpu-cuda13/*/junit.xml

harness:cpu:py3.12:
  extends: .harness
  image: python:3.12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.12/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: $HARNESS_CACHE_POLICY
  parallel: 2
  variables:
    HARNESS_CACHE_WHEELS: '1'
    HARNESS_JOB_OUT: harness-reports/py3.12/cpu
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.12\/cpu\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.12 || uv python install 3.12 || true
    - harness ci run cpu --python 3.12 --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --out "harness-reports/py3.12/cpu/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.12/cpu
    reports:
      junit: harness-reports/py3.12/cpu/*/junit.xml

harness:gpu-cuda12:py3.12:
  extends: .harness
  image: python:3.12
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.12/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.12/gpu-cuda12
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.12\/gpu-cuda12\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.12 || uv python install 3.12 || true
    - harness ci run gpu --python 3.12 --cuda 12 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.12/gpu-cuda12/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.12/gpu-cuda12
    reports:
      junit: harness-reports/py3.12/gpu-cuda12/*/junit.xml

harness:gpu-cuda13:py3.12:
  extends: .harness
  image: python:3.12
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.12/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.12/gpu-cuda13
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.12\/gpu-cuda13\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.12 || uv python install 3.12 || true
    - harness ci run gpu --python 3.12 --cuda 13 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.12/gpu-cuda13/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.12/gpu-cuda13
    reports:
      junit: harness-reports/py3.12/gpu-cuda13/*/junit.xml

harness:cpu:py3.13:
  extends: .harness
  image: python:3.13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.13/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: $HARNESS_CACHE_POLICY
  parallel: 2
  variables:
    HARNESS_CACHE_WHEELS: '1'
    HARNESS_JOB_OUT: harness-reports/py3.13/cpu
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.13\/cpu\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.13 || uv python install 3.13 || true
    - harness ci run cpu --python 3.13 --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --out "harness-reports/py3.13/cpu/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.13/cpu
    reports:
      junit: harness-reports/py3.13/cpu/*/junit.xml

harness:gpu-cuda12:py3.13:
  extends: .harness
  image: python:3.13
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.13/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.13/gpu-cuda12
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.13\/gpu-cuda12\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.13 || uv python install 3.13 || true
    - harness ci run gpu --python 3.13 --cuda 12 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.13/gpu-cuda12/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.13/gpu-cuda12
    reports:
      junit: harness-reports/py3.13/gpu-cuda12/*/junit.xml

harness:gpu-cuda13:py3.13:
  extends: .harness
  image: python:3.13
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.13/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.13/gpu-cuda13
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.13\/gpu-cuda13\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.13 || uv python install 3.13 || true
    - harness ci run gpu --python 3.13 --cuda 13 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.13/gpu-cuda13/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.13/gpu-cuda13
    reports:
      junit: harness-reports/py3.13/gpu-cuda13/*/junit.xml

harness:cpu:py3.14:
  extends: .harness
  image: python:3.14
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: $HARNESS_CACHE_POLICY
  parallel: 2
  variables:
    HARNESS_CACHE_WHEELS: '1'
    HARNESS_JOB_OUT: harness-reports/py3.14/cpu
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14\/cpu\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.14 || uv python install 3.14 || true
    - harness ci run cpu --python 3.14 --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --out "harness-reports/py3.14/cpu/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.14/cpu
    reports:
      junit: harness-reports/py3.14/cpu/*/junit.xml

harness:gpu-cuda12:py3.14:
  extends: .harness
  image: python:3.14
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.14/gpu-cuda12
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14\/gpu-cuda12\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.14 || uv python install 3.14 || true
    - harness ci run gpu --python 3.14 --cuda 12 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.14/gpu-cuda12/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.14/gpu-cuda12
    reports:
      junit: harness-reports/py3.14/gpu-cuda12/*/junit.xml

harness:gpu-cuda13:py3.14:
  extends: .harness
  image: python:3.14
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: $HARNESS_CACHE_POLICY
  variables:
    HARNESS_JOB_OUT: harness-reports/py3.14/gpu-cuda13
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14\/gpu-cuda13\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.14 || uv python install 3.14 || true
    - harness ci run gpu --python 3.14 --cuda 13 --platform x86_64-manylinux_2_28 --out "harness-reports/py3.14/gpu-cuda13/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.14/gpu-cuda13
    reports:
      junit: harness-reports/py3.14/gpu-cuda13/*/junit.xml

harness:cpu:py3.14t:
  extends: .harness
  image: python:3.14
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14t/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: $HARNESS_CACHE_POLICY
  parallel: 2
  variables:
    HARNESS_CACHE_WHEELS: '1'
    HARNESS_JOB_OUT: harness-reports/py3.14t/cpu
    HARNESS_JOB_OUT_HAS_SHARD: '1'
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        HARNESS_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/ && ($CI_COMMIT_MESSAGE !~ /Harness-Lock:/ || $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14t\/cpu\.txt/)
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.14t || uv python install 3.14t || true
    - harness ci run cpu --python 3.14t --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --out "harness-reports/py3.14t/cpu/${CI_NODE_INDEX:-1}" || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/py3.14t/cpu
    reports:
      junit: harness-reports/py3.14t/cpu/*/junit.xml

harness:report:
  extends: .harness
  timeout: 30 minutes
  cache: []
  stage: .post
  dependencies:
    - harness:cpu:py3.10
    - harness:gpu-cuda12:py3.10
    - harness:gpu-cuda13:py3.10
    - harness:cpu:py3.11
    - harness:oldest:py3.11
    - harness:gpu-cuda12:py3.11
    - harness:gpu-cuda13:py3.11
    - harness:cpu:py3.12
    - harness:gpu-cuda12:py3.12
    - harness:gpu-cuda13:py3.12
    - harness:cpu:py3.13
    - harness:gpu-cuda12:py3.13
    - harness:gpu-cuda13:py3.13
    - harness:cpu:py3.14
    - harness:gpu-cuda12:py3.14
    - harness:gpu-cuda13:py3.14
    - harness:cpu:py3.14t
  variables:
    HARNESS_JOB_OUT: harness-reports/merged
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: always
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
    - if: $CI_COMMIT_BRANCH =~ /^bors\/staging\/.+/
      when: always
    - if: $CI_COMMIT_BRANCH =~ /^bors\/try\/.+/
      when: always
  script:
    - harness ci report || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/merged

harness:report:nightly:
  extends: .harness
  timeout: 30 minutes
  cache: []
  stage: .post
  dependencies:
    - harness:oldest:py3.11
  variables:
    HARNESS_JOB_OUT: harness-reports/merged
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness nightly" || $HARNESS_TASK == "nightly")
      when: always
      variables:
        HARNESS_WATCHING: '1'
        GIT_DEPTH: '0'
  script:
    - harness ci report --watched || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/merged

harness:watch:
  extends: .harness
  timeout: 30 minutes
  cache: []
  environment:
    name: harness-bot
    action: prepare
  resource_group: harness-watch
  stage: .post
  needs:
    - job: harness:report:nightly
      artifacts: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness nightly" || $HARNESS_TASK == "nightly")
      when: always
      variables:
        HARNESS_WATCHING: '1'
        GIT_DEPTH: '0'
  script:
    - harness ci watch || exit $?

harness:cpu:py3.10:bisect:
  extends: .harness
  image: python:3.10
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.10/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: pull
  variables:
    HARNESS_CACHE_WHEELS: '1'
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.10\/cpu\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.10 || uv python install 3.10 || true
    - harness ci bisect cpu --python 3.10 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda12:py3.10:bisect:
  extends: .harness
  image: python:3.10
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.10/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.10\/gpu-cuda12\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.10 || uv python install 3.10 || true
    - harness ci bisect gpu --python 3.10 --cuda 12 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda13:py3.10:bisect:
  extends: .harness
  image: python:3.10
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.10/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.10\/gpu-cuda13\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.10 || uv python install 3.10 || true
    - harness ci bisect gpu --python 3.10 --cuda 13 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:cpu:py3.11:bisect:
  extends: .harness
  image: python:3.11
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: pull
  variables:
    HARNESS_CACHE_WHEELS: '1'
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/cpu\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci bisect cpu --python 3.11 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:oldest:py3.11:bisect:
  extends: .harness
  image: python:3.11
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/oldest.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: pull
  variables:
    HARNESS_CACHE_WHEELS: '1'
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/oldest\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci bisect oldest --python 3.11 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda12:py3.11:bisect:
  extends: .harness
  image: python:3.11
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/gpu-cuda12\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci bisect gpu --python 3.11 --cuda 12 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda13:py3.11:bisect:
  extends: .harness
  image: python:3.11
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.11/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.11\/gpu-cuda13\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - harness ci bisect gpu --python 3.11 --cuda 13 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:cpu:py3.12:bisect:
  extends: .harness
  image: python:3.12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.12/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: pull
  variables:
    HARNESS_CACHE_WHEELS: '1'
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.12\/cpu\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.12 || uv python install 3.12 || true
    - harness ci bisect cpu --python 3.12 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda12:py3.12:bisect:
  extends: .harness
  image: python:3.12
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.12/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.12\/gpu-cuda12\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.12 || uv python install 3.12 || true
    - harness ci bisect gpu --python 3.12 --cuda 12 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda13:py3.12:bisect:
  extends: .harness
  image: python:3.12
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.12/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.12\/gpu-cuda13\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.12 || uv python install 3.12 || true
    - harness ci bisect gpu --python 3.12 --cuda 13 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:cpu:py3.13:bisect:
  extends: .harness
  image: python:3.13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.13/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: pull
  variables:
    HARNESS_CACHE_WHEELS: '1'
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.13\/cpu\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.13 || uv python install 3.13 || true
    - harness ci bisect cpu --python 3.13 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda12:py3.13:bisect:
  extends: .harness
  image: python:3.13
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.13/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.13\/gpu-cuda12\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.13 || uv python install 3.13 || true
    - harness ci bisect gpu --python 3.13 --cuda 12 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda13:py3.13:bisect:
  extends: .harness
  image: python:3.13
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.13/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.13\/gpu-cuda13\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.13 || uv python install 3.13 || true
    - harness ci bisect gpu --python 3.13 --cuda 13 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:cpu:py3.14:bisect:
  extends: .harness
  image: python:3.14
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: pull
  variables:
    HARNESS_CACHE_WHEELS: '1'
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14\/cpu\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.14 || uv python install 3.14 || true
    - harness ci bisect cpu --python 3.14 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda12:py3.14:bisect:
  extends: .harness
  image: python:3.14
  tags:
    - cuda12
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14/gpu-cuda12.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14\/gpu-cuda12\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.14 || uv python install 3.14 || true
    - harness ci bisect gpu --python 3.14 --cuda 12 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:gpu-cuda13:py3.14:bisect:
  extends: .harness
  image: python:3.14
  tags:
    - cuda13
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14/gpu-cuda13.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
    when: always
    policy: pull
  variables:
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14\/gpu-cuda13\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - 'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || test -d "${HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}" || echo warning: "this container has no folder of GPU locks, and other jobs run beside it"'
    - uv python find --no-project 3.14 || uv python install 3.14 || true
    - harness ci bisect gpu --python 3.14 --cuda 13 || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:cpu:py3.14t:bisect:
  extends: .harness
  image: python:3.14
  timeout: 240 minutes
  interruptible: true
  cache:
    key:
      files:
        - lockfiles/py3.14t/cpu.txt
      prefix: $CI_JOB_NAME_SLUG
    paths:
      - .harness/cache/harness
      - .harness/cache/uv
    when: always
    policy: pull
  variables:
    HARNESS_CACHE_WHEELS: '1'
    GIT_DEPTH: '0'
    HARNESS_JOB_OUT: harness-reports/bisect
  rules:
    - if: $CI_COMMIT_BRANCH =~ /^bors\/bisect\/.+/ && $CI_COMMIT_MESSAGE =~ /Harness-Lock:.lockfiles\/py3\.14t\/cpu\.txt/
      variables:
        HARNESS_CACHE_POLICY: pull-push
  script:
    - uv python find --no-project 3.14t || uv python install 3.14t || true
    - harness ci bisect cpu --python 3.14t || exit $?
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bisect

harness:bump:
  extends: .harness
  timeout: 240 minutes
  cache: []
  variables:
    HARNESS_JOB_OUT: harness-reports/bump
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness bump" || $HARNESS_TASK == "bump")
  script:
    - uv python find --no-project 3.10 || uv python install 3.10 || true
    - uv python find --no-project 3.11 || uv python install 3.11 || true
    - uv python find --no-project 3.12 || uv python install 3.12 || true
    - uv python find --no-project 3.13 || uv python install 3.13 || true
    - uv python find --no-project 3.14 || uv python install 3.14 || true
    - uv python find --no-project 3.14t || uv python install 3.14t || true
    - harness bump --out harness-reports/bump || exit $?
    - cp -R lockfiles harness-reports/bump/
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - harness-reports/bump

harness:propose:
  extends: .harness
  timeout: 30 minutes
  cache: []
  environment:
    name: harness-bot
    action: prepare
  needs:
    - job: harness:bump
      artifacts: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness bump" || $HARNESS_TASK == "bump")
  script:
    - harness ci propose || exit $?

harness:bot:
  extends: .harness
  timeout: 30 minutes
  cache: []
  environment:
    name: harness-bot
    action: prepare
  resource_group: harness-bot
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness bot" || $HARNESS_TASK == "bot")
  script:
    - harness bot --once || exit $?
