"""The bot's main comments, whole."""

from textwrap import dedent

import msgspec

from harness.reports import markdown
from harness.runs.merge import single
from harness.runs.report_json import encode_merged
from tests.support.forge.runners import CPU, REPORT, failing
from tests.support.forge.scene import last_comment
from tests.support.runs import failed, make_run, passed, skipped


def test_a_passed_try_shows_the_table_and_links_the_report(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish()
    assert last_comment(quick, iid) == dedent("""\
        **Try passed** for the merge `SHORT` ([pipeline N](PIPELINE)).

        | Lock | 3.11 | 3.12 |
        | --- | --- | --- |
        | `cpu` | passed | passed |
        | `gpu-cuda13` | passed | passed |

        [The full report](<harness:report>/artifacts/file/harness-reports/merged/report.html)
        """)


def test_a_failed_try_shows_the_job_the_report_and_how_to_reproduce(quick):
    run = make_run(failed("test_a"), passed("test_b"))
    uploaded = {"harness-reports/py3.12/cpu/1/report.json": msgspec.json.encode(run)}
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish(failing(CPU, artifacts=uploaded))
    comment = last_comment(quick, iid).replace(markdown.render(single(run)).rstrip(), "REPORT")
    assert comment.replace(f"<{CPU}>", "JOB") == dedent("""\
        **Try failed** for the merge `SHORT` ([pipeline N](PIPELINE)). \
`bors retry` runs the failed jobs again. `bors why` looks for the cause, and \
`bors bisect` only for a release or commit.

        | Lock | 3.11 | 3.12 |
        | --- | --- | --- |
        | `cpu` | passed | [**failed**](JOB) |
        | `gpu-cuda13` | passed | passed |

        Failed:

        - [`harness:cpu:py3.12`](JOB) on runner 8 `runner-a`

        REPORT

        [The full report](JOB/artifacts/file/harness-reports/py3.12/cpu/1/report.html)

        To reproduce it, download \
[this report.json](JOB/artifacts/raw/harness-reports/py3.12/cpu/1/report.json) into your clone:

        ```sh
        git fetch origin bors/try/1-1 && git switch --detach MERGE
        harness reproduce report.json
        ```
        """)


def test_a_landing_names_the_merge_and_the_target(quick):
    [iid] = quick.approve({"a": "1"})
    quick.drain()
    assert last_comment(quick, iid) == dedent("""\
        **Landed** for the merge `SHORT` ([pipeline N](PIPELINE)). It is in `main`.

        | Lock | 3.11 | 3.12 |
        | --- | --- | --- |
        | `cpu` | passed | passed |
        | `gpu-cuda13` | passed | passed |

        [The full report](<harness:report>/artifacts/file/harness-reports/merged/report.html)
        """)


def test_the_help_lists_each_command_and_who_may_give_it(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors help")
    assert last_comment(quick, iid) == dedent("""\
        | Command | What it does | Who may |
        |---|---|---|
        | `bors try [suite=S] [python=V] [cuda=N] [filter="K"]` | Test the merge | Developers |
        | `bors try-` | Cancel the try, the why and the bisect | Developers, the author |
        | `bors why [suite=S] [python=V] [cuda=N]` | Find the cause of a failure | Developers |
        | `bors bisect [suite=S] [python=V] [cuda=N]` | Find the release behind a failure | \
Developers |
        | `bors retry` | Run the failed jobs again | As for the build |
        | `bors r+ [COMMIT]` | Land this commit if its merge passes | Maintainers |
        | `bors r=NAME,NAME` | The same, in others' names | Maintainers |
        | `bors r-` | Withdraw the approval | Maintainers, the author |
        | `bors p=N` | Set the priority; higher goes first | Maintainers |
        | `bors single [on/off]` | Keep this request out of batches | Maintainers |
        | `bors delegate+` | Let the author try and approve this request | Maintainers |
        | `bors delegate=NAME,NAME` | Let these users do so | Maintainers |
        | `bors delegate-` | Take that back | Maintainers |
        | `bors ping` | Show this request's state | Anyone |
        """)


def test_a_comment_names_the_tests_that_passed_in_the_targets_pipeline_and_no_longer_run(quick):
    def uploading(*tests):
        report = encode_merged({"cpu-3.12": make_run(*tests)}, 0)
        return failing(REPORT, code=0, artifacts={"harness-reports/merged/report.json": report})

    on_target = quick.start_pipeline("main", quick.head("main"), "maintainer")
    quick.run(on_target, uploading(passed("test_a"), passed("test_b"), passed("test_c")))
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish(uploading(passed("test_a"), skipped("test_b", "@all")))
    assert dedent("""
        Passed on `main`, and skipped or gone after the merge:

        - `tests/test_it.py::test_b` in `cpu-3.12`: `skipped: @all`
        - `tests/test_it.py::test_c` in `cpu-3.12`: `gone`
        """) in quick.last(iid)


def test_a_bug_in_the_harness_is_named_and_rejects_no_request(quick):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.finish(failing(CPU, code=4))
    assert "failed through a bug in the harness, which does not count" in quick.last(iid)
    quick.drain()
    assert quick.merged() == [iid]
