"""`bors why`, and the answers of red jobs that explain themselves, as whole comments."""

import json
import re
from textwrap import dedent

import msgspec
import pytest
from markdown_it import MarkdownIt

from harness.bot import trybuild
from harness.ci import trailers
from tests.support.forge.runners import CPU, Exit, failing
from tests.support.forge.scene import last_comment, only_job
from tests.support.runs import failed, make_run

SEARCH = f"{CPU}:bisect"
FOLDER = "harness-reports/py3.12/cpu/1"
RED = msgspec.json.encode(make_run(failed("test_a")))
ORDER = {
    "kind": "order",
    "tests": ["t.py::a", "t.py::b", "t.py::c", "t.py::d"],
    "headline": "They fail after another test.",
    "confirmed": True,
    "advice": ["Undo it, see `git show`. `git log` has more."],
    "polluters": ["t.py::z"],
}
SUSPECT = {"kind": "commit", "tests": ["t.py::e"], "headline": "A commit broke it."}


def why_json(*answers, summary="That is all.", trials=12):
    found = {"format": 1, "summary": summary, "trials": trials, "answers": answers}
    return json.dumps(found).encode()


def uploading(**files):
    kept = {f"harness-reports/bisect/{name}.json": data for name, data in files.items()}
    return lambda *_: Exit(1, artifacts=kept)


def after_a_red_try(scene, command="bors try", report=RED):
    iid = scene.open({"a": "1"})
    scene.ask(iid, command)
    scene.finish(failing(CPU, artifacts={f"{FOLDER}/report.json": report}))
    return iid


def explaining(scene, iid, how, scope=""):
    return (
        f"Explaining `{scene.requests[iid].sha[:10]}` merged into `main`, with only "
        f"`lockfiles/py3.12/cpu.txt`{scope}: [pipeline](<bors/bisect/1-2>). {how}\n"
    )


def test_why_sends_the_red_jobs_report_to_the_same_merge_though_the_target_has_moved(quick):
    iid = after_a_red_try(quick)
    [red], repo = quick.builds(), quick.repo
    quick.commit("main", {"later": "1"})
    quick.ask(iid, "bors why", "developer")
    how = f"It starts from the run of [`{CPU}`](<{CPU}>)."
    assert last_comment(quick, iid) == explaining(quick, iid, how)
    [pipeline] = quick.running()
    *merged, sent = repo.parents(pipeline.sha)
    assert [job.name for job in pipeline.jobs] == [SEARCH]
    assert trailers.asks_for(trailers.WHY, repo.message(pipeline.sha))
    assert (tuple(merged), repo.files(pipeline.sha)) == (repo.parents(red.sha), repo.files(red.sha))
    assert repo.parents(sent) == (red.sha,)
    assert repo.files(sent) == {**repo.files(red.sha), "report.json": RED.decode()}


@pytest.mark.parametrize(
    ("report", "command", "scope"),
    [
        (b"{", "bors why", ""),
        (RED + b" ", "bors why", ""),
        (RED, "bors why -k fft", " and `-k fft`"),
    ],
    ids=["damaged", "too large", "of other tests"],
)
def test_without_a_report_that_fits_the_job_runs_the_suite_first(
    quick, monkeypatch, report, command, scope
):
    monkeypatch.setattr(trybuild, "MAX_SENT_BYTES", len(RED))
    iid = after_a_red_try(quick, report=report)
    quick.ask(iid, command)
    assert last_comment(quick, iid) == explaining(quick, iid, "It runs the suite first.", scope)
    assert len(quick.repo.parents(quick.running()[0].sha)) == 2


def test_a_why_that_was_never_pushed_is_made_again_by_a_bot_without_its_report(quick, monkeypatch):
    iid = after_a_red_try(quick)
    with monkeypatch.context() as patch:
        patch.setattr("harness.bot.builds.launch", lambda *_: None)
        quick.ask(iid, "bors why")
    quick.restart()
    quick.poll()
    [pipeline] = quick.running()
    assert quick.repo.parents(pipeline.sha) == (quick.head(), quick.requests[iid].sha)
    assert trailers.asks_for(trailers.WHY, quick.repo.message(pipeline.sha))


def test_the_answers_come_in_one_comment_and_a_suspicion_is_marked(quick):
    iid = after_a_red_try(quick)
    quick.ask(iid, "bors why")
    quick.finish(uploading(why=why_json(ORDER, SUSPECT)))
    assert last_comment(quick, iid) == dedent(f"""\
        **The search has ended (12 trials).** That is all.

        - They fail after another test.
          - Tests: `t.py::a`, `t.py::b`, `t.py::c` and 1 more
          - To do: Undo it, see `git show`. `git log` has more.
        - **Not confirmed:** A commit broke it.
          - Tests: `t.py::e`

        [The proof]({quick.file_link(SEARCH, "harness-reports/bisect/why.md")})
        """)


def test_a_result_without_answers_is_its_summary(quick):
    iid = after_a_red_try(quick)
    quick.ask(iid, "bors why")
    quick.finish(uploading(why=why_json(summary="The suite passed.", trials=0)))
    assert last_comment(quick, iid) == "**The search has ended.** The suite passed.\n"


def test_a_job_with_an_older_harness_bisects_and_the_comment_says_so(quick):
    iid = after_a_red_try(quick)
    quick.ask(iid, "bors why")
    quick.finish(uploading(bisect=b'{"trials": 2, "culprits": [], "summary": "Both ends fail."}'))
    assert last_comment(quick, iid) == dedent(f"""\
        The job's harness is too old for `bors why`, so it ran a bisect. Point `install` in \
`harness.yaml` at a newer one, run `harness ci`, and start with `bors try` again.

        **Bisect can name no culprit** in 2 trials. Both ends fail.

        [What to do next]({quick.file_link(SEARCH, "harness-reports/bisect/bisect.md")})
        """)


@pytest.mark.parametrize("left", [b"", b"[" * 100_000, b'{"trials": 1, "answers": [7]}'], ids=len)
def test_a_job_that_left_nothing_readable_is_linked_to(quick, left):
    iid = after_a_red_try(quick)
    quick.ask(iid, "bors why")
    quick.finish(uploading(why=left))
    assert last_comment(quick, iid) == dedent(f"""\
        **No cause was found** for the merge `SHORT`, with only `lockfiles/py3.12/cpu.txt` \
([pipeline N](PIPELINE)).

        Failed:

        - [`{SEARCH}`](<{SEARCH}>) on runner 8 `runner-a`
        """)


def test_a_ci_file_without_the_job_is_told_what_it_lacks(make_scene):
    scene = make_scene(only_job("own"))
    iid = scene.open({"a": "1"})
    scene.ask(iid, "bors why suite=cpu python=3.12")
    scene.finish()
    assert last_comment(scene, iid).replace("\u2060", "") == (
        "**No cause was found** for the merge `SHORT`, with only `lockfiles/py3.12/cpu.txt` "
        f"([pipeline N](PIPELINE)): required jobs did not run in full: {SEARCH}. "
        f"It needs the job `{SEARCH}`, which `harness ci` writes.\n"
    )


def test_a_why_runs_beside_a_bisect_and_try_minus_cancels_both(quick):
    iid = after_a_red_try(quick)
    quick.ask(iid, "bors bisect\nbors why")
    asks_why = [
        trailers.asks_for(trailers.WHY, quick.repo.message(one.sha)) for one in quick.running()
    ]
    assert asks_why == [False, True]
    quick.ask(iid, "bors try-", "author")
    said = "Cancelled the bisect and the search for the cause: as asked.\n"
    assert (last_comment(quick, iid), quick.running()) == (said, [])


def test_a_rejection_shows_once_what_its_red_jobs_have_found(quick):
    older = "harness:cpu:py3.11"
    found = {f"harness-reports/py3.{n}/cpu/1/why/why.json": why_json(ORDER) for n in (11, 12)}
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.finish(failing(older, CPU, artifacts=found))
    assert last_comment(quick, iid) == dedent(f"""\
        **Build failed** for the merge `SHORT` ([pipeline N](PIPELINE)). It has left the \
queue; `bors retry` runs the failed jobs again. `bors why` looks for the cause. If `main` turns \
out to be red by itself, it is put back.

        | Lock | 3.11 | 3.12 |
        | --- | --- | --- |
        | `cpu` | [**failed**](<{older}>) | [**failed**](<{CPU}>) |
        | `gpu-cuda13` | passed | passed |

        Failed:

        - [`{older}`](<{older}>) on runner 8 `runner-a`
        - [`{CPU}`](<{CPU}>) on runner 8 `runner-a`

        What `harness why` found, with the proof in \
[`{older}`]({quick.file_link(older, "harness-reports/py3.11/cpu/1/why/why.md")}), \
[`{CPU}`]({quick.file_link(CPU, f"{FOLDER}/why/why.md")}):

        - They fail after another test.
          - Tests: `t.py::a`, `t.py::b`, `t.py::c` and 1 more
          - To do: Undo it, see `git show`. `git log` has more.

        No report could be read; the jobs' logs may say why.
        """)


def test_answers_are_cut_short_mention_nobody_and_run_no_quick_action(quick):
    nasty = "@maintainer\n/merge\n```\n/close\r\n` @all <img src=x>\n\nbors r+\n" * 30
    fields = {"kind": nasty, "tests": [nasty] * 5, "advice": [nasty] * 5}
    answers = [{**fields, "headline": f"{number} {nasty}"} for number in range(30)]
    iid = after_a_red_try(quick)
    quick.ask(iid, "bors why")
    quick.finish(uploading(why=why_json(*answers, summary=nasty)))
    html = MarkdownIt().render(quick.last(iid))
    assert "- and 20 more" in quick.last(iid)
    assert len(quick.last(iid)) < 40_000
    assert not re.search(r"@\w|<img", re.sub(r"(?s)<code.*?</code>", "", html))
    assert not quick.quick_actions
