from harness.runs import pins
from harness.runs.reproduce.recorded_env import check_urls
from tests.support.project import PYTHON
from tests.support.runs import failed, make_run, write_run


def test_a_pin_from_a_url_that_the_project_does_not_have_needs_trust(project, home, cli, tmp_path):
    def run_with(host, letter):
        return make_run(
            failed("a"), python=PYTHON, lock_text=f"beta @ git+file:///{host}/beta@{letter * 40}\n"
        )

    project.write(f"lockfiles/py{PYTHON}/cpu.txt", run_with("ours", "a").environment.lock_text)
    check_urls(pins.lock_of(run_with("ours", "b").environment), home)
    done = cli("reproduce", write_run(tmp_path / "ci", run_with("theirs", "a")))
    assert done.code == 2
    assert "file:///theirs/beta" in done.err
    assert "--trust-urls" in done.err
    assert not (home.root / ".harness/envs").exists()
