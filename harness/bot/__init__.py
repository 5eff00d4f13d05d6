"""The bot that obeys `bors try` and `bors r+`: try builds, searches and the merge queue.

- `poll.py` is one poll as a list of steps, and the loop around it. Start reading there.
- `context.py` is what the steps of a poll share: the forge, the settings and the changing state.
- `state.py` is what the bot remembers between polls, and its stored format.
- `requests.py` reads what has happened on requests: comments, pushes and closings.
- `parser.py` turns a comment into commands.
- `commands.py` says what each command does, and who may give it.
- `trybuild.py` starts and ends the builds of one request: those of `try`, `bisect` and `why`.
- `merge_queue.py` batches approved requests, splits a red batch, and lands a green one.
- `red_target.py` tests the target by itself, and holds the queue while it is red.
- `builds.py` is what all builds share: the merge commit, its branch, and following its pipeline.
- `messages.py` words the short replies, and `results.py` the comments that end a build.
- `answers.py` words what `harness why` has found in a job.
- `check.py` tests a set-up. `propose.py` keeps the request of the scheduled bump, and `watch.py`
  the issue of the watched suites, which remembers through `watch_mark.py`. They are no
  part of a poll.

To add a command, give it a value and a word in `parser.py`; then, in `commands.py`, a function, a
case in `_run` and a row in the help.

The bot knows no forge by name: it is handed a `Forge` and a `Repository`. It runs nothing that a
request brings, and takes its settings from the target alone. Only the very commit that passed can
land, and only if each request in it is still approved at the head that was merged. A machine's
fault never counts against a request. A poll may be killed at any point, and the next one loses
nothing and repeats nothing.
"""
