"""The `Forge` for GitLab. Nothing outside this folder knows its API.

- `client.py` implements `Forge`: which endpoint answers which question.
- `api.py` finds the server and the token, and makes the calls: retries, pages, errors, the clock.
- `payloads.py` has GitLab's JSON and its words, and translates them into our values.
- `safety.py` checks the project's settings, without which a landing could be forged.
- `setup_check.py` looks at the whole set-up for `harness bot --check`, and only reads.

Only a read is repeated after an error, since a write may have taken effect. The token follows no
redirect or link to another host. A status that we don't know counts as still running.
"""

from harness.forge.gitlab.client import GitLabForge, connect

__all__ = ["GitLabForge", "connect"]
