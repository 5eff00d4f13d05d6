"""`bors bench`, as whole comments."""

from textwrap import dedent

import pytest

from harness.ci import trailers
from tests.support.benchmarks import bench_json
from tests.support.forge.runners import CPU, Exit
from tests.support.forge.scene import last_comment

JOB = f"{CPU}:bisect"


def compared(scene, code, **files):
    """Ask for a comparison whose job uploads these files, and return the bot's last comment."""
    iid = scene.open({"a": "1"})
    scene.ask(iid, "bors bench suite=cpu")
    kept = {f"harness-reports/bisect/{name}.json": data for name, data in files.items()}
    scene.finish(lambda *_: Exit(code, artifacts=kept))
    return last_comment(scene, iid)


def test_one_job_times_the_merge_and_the_target(quick):
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors bench suite=cpu -k fft")
    assert last_comment(quick, iid) == (
        f"Timing `{quick.requests[iid].sha[:10]}` merged into `main`, with only "
        "`lockfiles/py3.12/cpu.txt` and `-k fft`: [pipeline](<bors/bisect/1-1>).\n"
    )
    [pipeline] = quick.running()
    assert [job.name for job in pipeline.jobs] == [JOB]
    assert trailers.asks_for(trailers.BENCH, quick.repo.message(pipeline.sha))
    quick.ask(iid, "bors try-")
    assert last_comment(quick, iid) == "Cancelled the comparison: as asked.\n"


def test_the_table_comes_in_one_comment(quick):
    comment = compared(quick, 1, bench=bench_json(test="t.py::a[@all|]"))
    assert comment == dedent(f"""\
        **Slower: 1 slower**

        cpu on Python 3.12: the merge SHORT against main, with a threshold of 10\\%, \
in 16 processes

        | Benchmark | Verdict | Before | After | Ratio | Interval | Turns |
        | --- | --- | --: | --: | --: | --: | --: |
        | `t.py::a[@all\\|]` | **slower** | 1.00 ms | 2.00 ms | 2.00x | 1.90x to 2.10x | 7 |

        [The plot]({quick.file_link(JOB, "harness-reports/bisect/bench.html")})
        """)


def test_a_huge_result_still_fits_a_comment(quick):
    comment = compared(quick, 1, bench=bench_json(test="`|" * 500, count=1000))
    assert comment.startswith("**Slower: 1,000 slower**") and len(comment) < 45_000


@pytest.mark.parametrize(
    "result", [b"{", bench_json("same")], ids=["damaged", "green in a red job"]
)
def test_a_result_that_cannot_be_believed_is_not_shown(quick, result):
    assert compared(quick, 1, bench=result).startswith("**Nothing was compared** for the merge")


def test_a_job_with_an_older_harness_bisects_and_the_comment_says_so(quick):
    comment = compared(quick, 1, bisect=b'{"trials": 2, "culprits": []}')
    assert "The job's harness is too old for `bors bench`" in comment


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("bors bench", "one suite is compared at a time"),
        ("bors bench sanitize=guard", "never timed under a sanitizer"),
    ],
)
def test_what_cannot_be_compared_is_declined(quick, command, reason):
    iid = quick.open({"a": "1"})
    quick.ask(iid, command)
    assert reason in last_comment(quick, iid) and not quick.running()
