"""A GitHub double, written from GitHub's documentation and OpenAPI description, not a live server.

- `world.py` is what GitHub holds, and what people do on it. `runs.py` has its workflow runs.
- `actions.py` and `expressions.py` read the workflows, and say which jobs an event starts.
- `api.py` is what every call goes through: the token, rate limits, ETags and validation.
- `endpoints.py` answers each call, with the JSON of `payloads.py`.
- `openapi/` checks each request and each reply against GitHub's own description.
- `server.py` serves all that over HTTP on the loopback interface, or through an adapter in memory.
- `scene.py` puts the real bot to work on the double, with the steps of `../forge/`.

The double takes nothing of GitHub's API from the harness, so that a mistake there is not mirrored.
"""
