"""The renderers, which turn runs into text for people and tools, and the writing of their files.

The formats:

- `terminal/` prints a run's summary, and the output of `diff`, `history` and `reproduce`.
- `markdown.py` renders a job summary or a comment, and escapes text for other Markdown.
- `html.py` renders `report.html`, with the scripts and the style in `assets/`.
- `junit.py` renders `junit.xml`.

What the formats share, so that they all say the same:

- `summary.py` has the wording: a run's header, a failure in one line, the conclusion.
- `sanitizing.py` has the wording on a sanitizer: what it covered, and what it found.
- `findings.py` groups the red results by cause, by ledger entry and by reason.
- `notices.py` gathers what turns nothing red: notes, warnings and the reasons of skips.
- `tables.py` has the rows of the table of results, and of the matrix of several runs.
- `why_offer.py` says when to offer `harness why`, and how that command names the run.

The output:

- `save.py` writes and clears the files of a run, and lists which format goes into which file.
- `plots.py` is the page of a comparison of benchmarks.
- `out_folder.py` keeps `harness bisect` and `harness bump` from overwriting the user's files.
- `screen.py` writes styled lines to a terminal or a log.
- `live.py` shows progress while a run goes.

To add a format, write a module beside `junit.py` whose `render` takes a `runs.merge.Merged`, and
add its file to a table in `save.py`. If every run writes it, add it to `PRELOADED` in `live.py`.

A renderer shows verdicts and never decides them. Any text in a run may be hostile, so each format
escapes all of it. Every run saves and prints, so neither may import a heavy library.
"""
