# One suite on one Python, for a pipeline that you write by hand. `harness ci` writes the whole
# matrix instead. Include this once for each job, and give the job its `tags`, `rules` or
# `parallel` under its name in your own file. docs/pipeline.md has an example.
#
# Tried code can write any cache of the project, so this job fills its cache and does not read it.
# In your rules for merge requests and tries, set the variable HARNESS_CACHE_POLICY to pull-push.
spec:
  inputs:
    install:
      description: Where the job gets harness, which is on no index. A git+https URL or a path.
    suite:
      default: cpu
    python:
      description: In quotes, so that 3.10 stays 3.10.
      regex: ^3\.\d+$
    cuda:
      description: For a GPU suite, the CUDA major as -cuda13. It ends the names of lock and job.
      default: ""
      regex: ^(-cuda\d\d)?$
    image:
      default: python:3.12
    stage:
      default: test
    timeout:
      default: 4 hours
---
"harness:$[[ inputs.suite ]]$[[ inputs.cuda ]]:py$[[ inputs.python ]]":
  stage: $[[ inputs.stage ]]
  image: $[[ inputs.image ]]
  timeout: $[[ inputs.timeout ]]
  interruptible: true
  variables:
    GIT_STRATEGY: clone
    HARNESS_CACHE_POLICY: push
  cache:
    key:
      files: ["lockfiles/py$[[ inputs.python ]]/$[[ inputs.suite ]]$[[ inputs.cuda ]].txt"]
      prefix: $CI_JOB_NAME_SLUG
    paths: [.harness/cache]
    when: always
    policy: $HARNESS_CACHE_POLICY
  script:
    - cuda="$[[ inputs.cuda ]]" python="$[[ inputs.python ]]" suite="$[[ inputs.suite ]]"
    - out="$PWD/harness-reports/py$python/$suite$cuda/${CI_NODE_INDEX:-1}"
    # The bot reads the exit code from this file, since GitLab cuts off the end of a long log.
    - >-
      trap 'code=$?; test $code = 0 || { mkdir -p "$out" && echo $code > "$out/exit-code"; } || true;
      exit $code' EXIT
    # Tried code writes the runner's own uv cache too.
    - test "$HARNESS_CACHE_POLICY" != push || export UV_CACHE_DIR="$PWD/.harness/cold/uv"
    - export HARNESS_CACHE_DIR="$PWD/.harness/cache/harness"
    - export UV_TOOL_DIR="$PWD/.harness/tools" UV_TOOL_BIN_DIR="$PWD/.harness/bin"
    # CUDA's wheels would take longer to archive than to download.
    - test -n "$cuda" || export UV_CACHE_DIR="$PWD/.harness/cache/uv"
    - export PATH="$UV_TOOL_BIN_DIR:$PWD/.harness/uv/bin:$PATH"
    - command -v uv || python3 -m pip install -q --target .harness/uv uv || exit 3
    - uv tool install -q --python '>=3.11' "$[[ inputs.install ]]" || exit 3
    - uv python find --no-project "$python" || uv python install "$python" || true
    # Without the `exit`, the runner's bash turns every exit code into 1.
    - >-
      harness ci run "$suite" --python "$python" ${cuda:+--cuda=${cuda#-cuda}}
      --out "$out" || exit $?
  retry:
    max: 2
    exit_codes: [3]
  artifacts:
    when: always
    expire_in: 30 days
    paths: [harness-reports]
    reports:
      junit: harness-reports/*/*/*/junit.xml
