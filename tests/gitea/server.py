"""A real Gitea that listens on loopback alone, and calls nobody."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import requests

_PASSWORD = "FAKEPW-of-a-test"
_SETTINGS = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DOMAIN = 127.0.0.1
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
DISABLE_WEBHOOKS = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[indexer]
ISSUE_INDEXER_TYPE = db
REPO_INDEXER_ENABLED = false
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[mailer]
ENABLED = false
[actions]
ENABLED = false
[oauth2]
ENABLED = false
[repository]
DISABLE_MIGRATIONS = true
[log]
LEVEL = Warn
"""


def wait_for(condition, what):
    """Return the first true value of `condition`. The limit only keeps a fault from hanging."""
    limit = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < limit, f"waited in vain for {what}"
        time.sleep(0.05)
    return value


@dataclass(frozen=True)
class Account:
    """A user of the server, who calls its API."""

    site: str
    name: str
    token: str

    def call(self, verb, path, **body):
        """Make a call that must succeed, and return its JSON."""
        headers, url = {"Authorization": f"token {self.token}"}, f"{self.site}/api/v1{path}"
        response = requests.request(verb, url, json=body or None, headers=headers, timeout=300)
        assert response.ok, f"{verb} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None


class Gitea:
    """The server. All its files are in `folder`, which belongs to the user that it runs as."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.site, self._folder = f"http://127.0.0.1:{self.port}", folder
        (folder / "app.ini").write_text(_SETTINGS.format(port=self.port))
        program = shutil.which("gitea")
        assert program, "gitea is not on PATH; `nox -s gitea` installs it"
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GITEA_WORK_DIR": str(folder)}
        self._options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # Gitea refuses to run as root, and another user may not reach the program's folder.
            user, program = pwd.getpwnam("nobody"), shutil.copy(program, folder)
            for path in (folder, folder / "app.ini"):
                os.chown(path, user.pw_uid, user.pw_gid)
            self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            env["USER"] = user.pw_name
        self._command = [program, "--config", str(folder / "app.ini")]

    @classmethod
    @contextlib.contextmanager
    def running(cls):
        """Start a server with no users, and remove all of it afterwards."""
        with tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as folder:
            server, log = cls(Path(folder)), Path(folder, "output.log")
            with log.open("w") as output:
                web = [*server._command, "web"]
                process = subprocess.Popen(web, stdout=output, stderr=output, **server._options)
            try:
                wait_for(lambda: process.poll() is not None or server._is_up(), "Gitea to start")
                assert process.poll() is None, "Gitea has stopped"
                yield server
            finally:
                process.kill()
                process.wait()
                print(log.read_text())

    def _is_up(self):
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{self.site}/api/healthz", timeout=300).ok
        return False

    def add_user(self, name):
        """Return a new account, which has no rights on the server as a whole."""
        flags = ["--username", name, "--password", _PASSWORD, "--email", f"{name}@example.org"]
        create = [*self._command, "admin", "user", "create", "--must-change-password=false"]
        done = subprocess.run([*create, *flags], capture_output=True, text=True, **self._options)
        assert done.returncode == 0, done.stdout + done.stderr
        url, body = f"{self.site}/api/v1/users/{name}/tokens", {"name": "tests", "scopes": ["all"]}
        response = requests.post(url, json=body, auth=(name, _PASSWORD), timeout=300)
        return Account(self.site, name, response.json()["sha1"])
