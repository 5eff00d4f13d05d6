"""`harness try --push`."""

import pytest

from harness.cli import call
from tests.support.benchmarks import bench_json
from tests.support.forge.runners import CPU, REPORT, Exit, failing

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(hosted, project, monkeypatch):
    (project.root / "harness.yaml").unlink()
    (project.root / "tests").rmdir()
    project.git("clone", "-q", hosted.repo.folder, ".")
    token = hosted.environ("developer")[f"{hosted.name.upper()}_TOKEN"]
    address = hosted.url.replace("//", f"//me:{token}@")
    project.git("remote", "set-url", "origin", f"{address}/group/project.git")
    project.git("switch", "-qc", "topic")
    project.write("a", "1")
    project.commit()
    project.git("switch", "-q", "main")
    monkeypatch.chdir(project.root)
    for name, value in hosted.environ("developer").items():
        monkeypatch.setenv(name, value)
    return project


@pytest.mark.parametrize(("red", "code"), [((), 0), ((CPU,), 1)])
def test_push_sends_the_merge_to_ci_and_follows_it(hosted, clone, capsys, red, code):
    def intercept(method, path, act):
        reply = act()
        for pipeline in hosted.running() if path.endswith(("/pipelines", "/runs")) else ():
            hosted.run(pipeline, failing(*red))
        return reply

    hosted.intercept = intercept
    assert call(["try", "topic", "--push", "--suite", "cpu", "--python", "3.12"]) == code
    [pipeline] = hosted.builds()
    assert {job.name for job in pipeline.jobs} == {CPU, REPORT}
    assert hosted.repo.parents(pipeline.sha) == (hosted.head(), clone.git("rev-parse", "topic"))
    assert (f"{CPU} failed on runner-a" in capsys.readouterr().out) is bool(red)
    assert list(hosted.repo.heads()) == ["main"]


def test_ctrl_c_cancels_the_pushed_pipeline(hosted, clone, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("harness.forge.pipelines.fetch_and_judge", interrupt)
    assert call(["try", "topic", "--push"]) == 130
    assert [pipeline.status for pipeline in hosted.builds()] == ["canceled"]
    assert list(hosted.repo.heads()) == ["main"]


@pytest.mark.parametrize(
    ("result", "code"), [(bench_json(), 1), (b"", 3)], ids=["slower", "nothing"]
)
def test_a_pushed_comparison_runs_in_one_job_and_shows_its_table(
    hosted, clone, capsys, result, code
):
    def intercept(method, path, act):
        reply = act()
        for pipeline in hosted.running() if path.endswith(("/pipelines", "/runs")) else ():
            files = {"harness-reports/bisect/bench.json": result}
            hosted.run(pipeline, lambda *_, files=files: Exit(1, artifacts=files))
        return reply

    hosted.intercept = intercept
    assert call(["try", "topic", "--push", "--bench", "--suite=cpu", "--python=3.12"]) == code
    [pipeline] = hosted.builds()
    assert [job.name for job in pipeline.jobs] == [f"{CPU}:bisect"]
    assert ("Slower: 1 slower" in capsys.readouterr().out) is bool(result)
    assert list(hosted.repo.heads()) == ["main"]
