"""The part of GitHub's OpenAPI description that the double serves, and checks against it.

`subset.json.xz` is cut from `api.github.com.json` in the npm package `@octokit/openapi` 24.0.0,
which the Octokit contributors generate from GitHub's own description. `LICENSE` is that package's.
`cut.py` makes the subset, and `check.py` reads it.
"""
