"""The bot's main comments, whole."""

from textwrap import dedent

import msgspec

from harness.reports import markdown
from harness.runs.merge import single
from harness.runs.report_json import encode_merged
from tests.support.forge.runners import CPU, REPORT, failing
from tests.support.forge.scene import last_comment
from tests.support.runs import failed, make_run, passed, skipped

MERGED_PAGE, FOLDER = "harness-reports/merged/report.html", "harness-reports/py3.12/cpu/1"


def test_a_passed_try_shows_the_table_and_links_the_report(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish()
    assert last_comment(quick, iid) == dedent(f"""\
        **Try passed** for the merge `SHORT` ([pipeline N](PIPELINE)).

        | Lock | 3.11 | 3.12 |
        | --- | --- | --- |
        | `cpu` | passed | passed |
        | `gpu-cuda13` | passed | passed |

        [The full report]({quick.file_link(REPORT, MERGED_PAGE)})
        """)


def test_a_failed_try_shows_the_job_the_report_and_how_to_reproduce(quick):
    run = make_run(failed("test_a"), passed("test_b"))
    uploaded = {f"{FOLDER}/report.json": msgspec.json.encode(run)}
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    quick.finish(failing(CPU, artifacts=uploaded))
    comment = last_comment(quick, iid).replace(markdown.render(single(run)).rstrip(), "REPORT")
    how, source = {
        "gitlab": (
            f", download [this report.json](JOB/artifacts/raw/{FOLDER}/report.json) into",
            "report.json",
        ),
        "github": (" in", "JOB"),
    }[quick.name]
    page = quick.file_link(CPU, f"{FOLDER}/report.html").replace(f"<{CPU}>", "JOB")
    assert comment.replace(f"<{CPU}>", "JOB") == dedent(f"""\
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

        [The full report]({page})

        To reproduce it{how} your clone:

        ```sh
        git fetch origin bors/try/1-1 && git switch --detach MERGE
        harness reproduce {source}
        ```
        """)


def test_a_landing_names_the_merge_and_the_target(quick):
    [iid] = quick.approve({"a": "1"})
    quick.drain()
    assert last_comment(quick, iid) == dedent(f"""\
        **Landed** for the merge `SHORT` ([pipeline N](PIPELINE)). It is in `main`.

        | Lock | 3.11 | 3.12 |
        | --- | --- | --- |
        | `cpu` | passed | passed |
        | `gpu-cuda13` | passed | passed |

        [The full report]({quick.file_link(REPORT, MERGED_PAGE)})
        """)


def test_the_help_lists_each_command_and_who_may_give_it(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors help")
    table = dedent("""\
        | Command | What it does | Who may |
        |---|---|---|
        | `bors try [suite=S] [python=V] [cuda=N] [filter="K"]` | Test the merge | Developers |
        | `bors try sanitize=TOOL` | The same, with a sanitizer in the GPU jobs | Developers |
        | `bors try-` | Cancel any try, why, bisect or bench | Developers, the author |
        | `bors why [suite=S] [python=V] [cuda=N]` | Find the cause of a failure | Developers |
        | `bors bisect [suite=S] [python=V] [cuda=N]` | Find the release behind a failure | \
Developers |
        | `bors bench [suite=S] [python=V] [cuda=N]` | Time the merge against the target | \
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
    if quick.name == "github":
        leave = "| `bors workflows+` | Let this commit's changed workflows run | Maintainers |\n"
        table = table.replace("| `bors ping`", f"{leave}| `bors ping`")
        table = table.replace("Developers", "The write role")
        table = table.replace("Maintainers", "The maintain role")
    assert last_comment(quick, iid) == table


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
