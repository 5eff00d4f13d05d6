"""`harness bot` as a process."""

import base64
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from harness.cli import call
from tests.support.forge.server import Reply
from tests.support.gitlab.scene import project_files
from tests.support.gitlab.world import PATH, token_of
from tests.support.project import HARNESS

TOKEN = token_of("bot")
SPELLINGS = [TOKEN, base64.b64encode(f"oauth2:{TOKEN}".encode()).decode()]


@pytest.fixture
def variables(gitlab, monkeypatch, tmp_path):
    for name, value in {**gitlab.environ(), "HARNESS_CACHE_DIR": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.slow
@pytest.mark.usefixtures("variables")
def test_a_bot_killed_as_it_lands_merges_and_comments_once_and_shows_no_token(gitlab, tmp_path):
    [iid] = gitlab.approve({"a": "1"})
    exposed, started = [], threading.Event()

    def intercept(method, path, act):
        assert started.wait(60)
        exposed.append(path)
        if path.endswith("receive-pack"):
            exposed.extend(" ".join(child.cmdline()) for child in bot.children(recursive=True))
        reply = act()
        for pipeline in gitlab.running():
            gitlab.run(pipeline, gitlab.by_files)
        if gitlab.moves and bot.is_running():
            bot.kill()
        return reply

    gitlab.intercept = intercept
    command = [*HARNESS, "bot", "--interval", "1"]
    bot = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    started.set()
    try:
        exposed.append(bot.communicate(timeout=300)[0])
    finally:
        if bot.poll() is None:
            bot.kill()
    assert bot.returncode == -9, exposed[-1]
    assert len(gitlab.answers(iid)) == 1

    gitlab.intercept = lambda method, path, act: act()
    assert call(["bot", "--once"]) == call(["bot", "--once"]) == 0
    assert len(gitlab.moves) == 1
    assert ["Landed" in answer for answer in gitlab.answers(iid)] == [False, True]
    assert any("--force-with-lease" in line for line in exposed)
    files = [path for path in Path(tmp_path, "cache").rglob("*") if path.is_file()]
    exposed += [path.read_text(errors="replace") for path in files]
    assert not [text for text in exposed for secret in SPELLINGS if secret in text]


@pytest.mark.slow
@pytest.mark.usefixtures("variables")
def test_the_bot_runs_nothing_that_a_request_brings(gitlab, tmp_path):
    marker = tmp_path / "ran"
    script = f"open({str(marker)!r}, 'w')"
    files = dict.fromkeys(["conftest.py", "sitecustomize.py", "noxfile.py", "setup.py"], script)
    gitlab.approve(files | {".gitattributes": "* merge=mine filter=mine", "shared.txt": "one\nb\n"})
    assert call(["bot", "--once"]) == 0
    assert gitlab.running()
    assert not marker.exists()
    assert not list((tmp_path / "cache").rglob("setup.py"))


@pytest.mark.usefixtures("variables")
@pytest.mark.parametrize(
    ("flags", "changed", "said"),
    [
        ([], {"GITLAB_URL": ""}, "no GitLab server is named"),
        ([], {"GITLAB_PROJECT": ""}, "no project is named"),
        ([], {"GITLAB_TOKEN": ""}, "GITLAB_TOKEN is not set"),
        ([], {"GITLAB_TOKEN": "expired-token"}, "has not expired"),
        (["--url", "http://me:hunter22@127.0.0.1:1"], {}, "without a user"),
        (["--project", f"{PATH}s"], {}, "404"),
        (["--target", "trunk"], {}, "no branch 'trunk'"),
    ],
)
def test_a_wrong_setting_stops_a_new_bot_with_exit_2(flags, changed, said, monkeypatch, capsys):
    for name, value in changed.items():
        monkeypatch.setenv(name, value)
    assert call(["bot", *flags]) == 2
    error = capsys.readouterr().err
    assert said in error
    assert "hunter22" not in error


@pytest.mark.slow
@pytest.mark.usefixtures("variables")
def test_an_outage_is_exit_3_once_and_is_waited_out_otherwise(gitlab, monkeypatch, capsys):
    [iid] = gitlab.approve({"a": "1"})
    gitlab.intercept = lambda *_: Reply(503, {}, {"Retry-After": "0"})
    assert call(["bot", "--once"]) == 3

    def sleep(seconds):
        if gitlab.answers(iid):
            raise KeyboardInterrupt
        gitlab.intercept = lambda method, path, act: act()

    monkeypatch.setattr("harness.bot.poll.sleep", sleep)
    assert call(["bot"]) == 130
    assert "warning: GitLab answered 503" in capsys.readouterr().out


@pytest.mark.usefixtures("variables")
def test_broken_settings_on_the_target_are_named_with_their_line(gitlab, capsys):
    gitlab.commit("main", {"harness.yaml": "pythons: [3.12]\nsuites: {a: {paths: [t]}}\ngitlb: {}"})
    assert call(["bot", "--once"]) == 2
    assert "main:harness.yaml:3: unknown key 'gitlb'" in capsys.readouterr().err


@pytest.mark.slow
def test_settings_saved_as_utf_16_with_crlf_are_read(gitlab):
    text = project_files(trigger="robot")["harness.yaml"].replace("\n", "\r\n")
    gitlab.commit("main", {"harness.yaml": text.encode("utf-16").decode(errors="surrogateescape")})
    assert "Pong" in gitlab.ask(gitlab.open({"a": "1"}), "robot ping")
