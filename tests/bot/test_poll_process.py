"""`harness bot` as a process."""

import base64
import re
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from harness.cli import call
from tests.support.forge.server import Reply
from tests.support.project import HARNESS


def spellings_of_token(scene):
    remote = scene.bot.forge.remote(scene.bot.forge.project())
    return [remote.token, base64.b64encode(f"{remote.login}:{remote.token}".encode()).decode()]


@pytest.fixture
def variables(hosted, monkeypatch, tmp_path):
    for name, value in {**hosted.environ(), "HARNESS_CACHE_DIR": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.slow
@pytest.mark.usefixtures("variables")
def test_a_bot_killed_as_it_lands_merges_and_comments_once_and_shows_no_token(hosted, tmp_path):
    [iid] = hosted.approve({"a": "1"})
    exposed, started = [], threading.Event()

    def intercept(method, path, act):
        assert started.wait(60)
        exposed.append(path)
        if path.endswith("receive-pack"):
            exposed.extend(" ".join(child.cmdline()) for child in bot.children(recursive=True))
        reply = act()
        for pipeline in hosted.running():
            hosted.run(pipeline, hosted.by_files)
        if hosted.moves and bot.is_running():
            bot.kill()
        return reply

    hosted.intercept = intercept
    command = [*HARNESS, "bot", "--interval", "1"]
    bot = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    started.set()
    try:
        exposed.append(bot.communicate(timeout=300)[0])
    finally:
        if bot.poll() is None:
            bot.kill()
    assert bot.returncode == -9, exposed[-1]
    assert len(hosted.answers(iid)) == 1

    hosted.intercept = lambda method, path, act: act()
    assert call(["bot", "--once"]) == call(["bot", "--once"]) == 0
    assert len(hosted.moves) == 1
    assert ["Landed" in answer for answer in hosted.answers(iid)] == [False, True]
    assert any("--force-with-lease" in line for line in exposed)
    files = [path for path in Path(tmp_path, "cache").rglob("*") if path.is_file()]
    exposed += [path.read_text(errors="replace") for path in files]
    secrets = spellings_of_token(hosted)
    assert not [text for text in exposed for secret in secrets if secret in text]


@pytest.mark.slow
@pytest.mark.usefixtures("variables")
def test_the_bot_runs_nothing_that_a_request_brings(hosted, tmp_path):
    marker = tmp_path / "ran"
    script = f"open({str(marker)!r}, 'w')"
    files = dict.fromkeys(["conftest.py", "sitecustomize.py", "noxfile.py", "setup.py"], script)
    hosted.approve(files | {".gitattributes": "* merge=mine filter=mine", "shared.txt": "one\nb\n"})
    assert call(["bot", "--once"]) == 0
    assert hosted.running()
    assert not marker.exists()
    assert not list((tmp_path / "cache").rglob("setup.py"))


@pytest.mark.usefixtures("variables")
@pytest.mark.parametrize(
    ("flags", "changed", "said"),
    [
        ([], {"GITLAB_URL": "", "GITHUB_SERVER_URL": ""}, "no Git... server is named"),
        ([], {"GITLAB_PROJECT": "", "GITHUB_REPOSITORY": ""}, "no (project|repository) is named"),
        ([], {"GITLAB_TOKEN": "", "GITHUB_TOKEN": ""}, "_TOKEN is not set"),
        ([], {"GITLAB_TOKEN": "expired-token", "GITHUB_TOKEN": "expired-token"}, "has not expired"),
        (["--url", "http://me:hunter22@127.0.0.1:1"], {}, "without a user"),
        (["--project", "group/projects"], {}, "404"),
        (["--target", "trunk"], {}, "no branch 'trunk'"),
    ],
)
def test_a_wrong_setting_stops_a_new_bot_with_exit_2(
    hosted, flags, changed, said, monkeypatch, capsys
):
    for name in changed.keys() & hosted.environ():
        monkeypatch.setenv(name, changed[name])
    assert call(["bot", "--forge", hosted.name, *flags]) == 2
    error = capsys.readouterr().err
    assert re.search(said, error)
    assert "hunter22" not in error


@pytest.mark.slow
@pytest.mark.usefixtures("variables")
def test_an_outage_is_exit_3_once_and_is_waited_out_otherwise(hosted, monkeypatch, capsys):
    [iid] = hosted.approve({"a": "1"})
    monkeypatch.setattr("harness.forge.github.api.RETRIES", 1)
    hosted.intercept = lambda *_: Reply(503, {}, {"Retry-After": "0"})
    assert call(["bot", "--once"]) == 3

    def sleep(seconds):
        if hosted.answers(iid):
            raise KeyboardInterrupt
        hosted.intercept = lambda method, path, act: act()

    monkeypatch.setattr("harness.bot.poll.sleep", sleep)
    assert call(["bot"]) == 130
    assert f"warning: {hosted.title} answered 503" in capsys.readouterr().out


@pytest.mark.usefixtures("variables")
def test_broken_settings_on_the_target_are_named_with_their_line(hosted, capsys):
    hosted.commit("main", {"harness.yaml": "pythons: [3.12]\nsuites: {a: {paths: [t]}}\ngitlb: {}"})
    assert call(["bot", "--once"]) == 2
    assert "main:harness.yaml:3: unknown key 'gitlb'" in capsys.readouterr().err


@pytest.mark.slow
def test_settings_saved_as_utf_16_with_crlf_are_read(hosted):
    text = hosted.project_files(trigger="robot")["harness.yaml"].replace("\n", "\r\n")
    hosted.commit("main", {"harness.yaml": text.encode("utf-16").decode(errors="surrogateescape")})
    assert "Pong" in hosted.ask(hosted.open({"a": "1"}), "robot ping")
