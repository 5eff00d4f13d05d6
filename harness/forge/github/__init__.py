"""The `Forge` for GitHub. Nothing outside this folder knows its API.

- `repository.py` has what does not depend on the CI: people, pull requests, comments and issues.
- `actions.py` adds the pipelines of GitHub Actions, and `statuses.py` those of any other CI, as its
  commit statuses show them. `client.py` chooses between the two.
- `api.py` finds the server and the token, and makes the calls: rate limits, pages and errors.
- `payloads.py` has GitHub's JSON and its words, and translates them into our values.
- `safety.py` checks the rules without which a landing could be forged, and `setup.py` all the rest
  of a set-up.

Only a read is repeated after an error, since a write may have taken effect. The token follows no
redirect or link to another host. A status that we don't know counts as still running.
"""

from harness.forge.github.client import connect, forge_for

__all__ = ["connect", "forge_for"]
