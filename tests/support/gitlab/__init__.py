"""A GitLab double, written from GitLab's documentation and source. No live server was used.

- `world.py` is what GitLab holds, and what people do on it.
- `api.py` is the REST API over that.
- `ci.py` turns a commit's `.gitlab-ci.yml` into jobs, and runs them.
- `server.py` serves the API and real git over HTTP, on the loopback interface.
- `direct.py` reaches the same API without HTTP, for tests of thousands of polls.
- `scene.py` puts the real bot to work on the double, with the steps of `../forge/`.

The double takes nothing of GitLab's API from the harness, so that a mistake there is not mirrored.
"""
