"""Runs the real `harness bot` behind a proxy on loopback, which can kill it at a chosen call."""

import http.client
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.project import HARNESS

_HOP_HEADERS = ("connection", "transfer-encoding", "content-length")


class ProxiedBot(ThreadingHTTPServer):
    """The bot of one repository. Its API calls and its git both pass through this server."""

    def __init__(self, port, project, environ, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        #: Each call that the server has answered, as `VERB PATH`, with the answer's status.
        self.calls = []
        self.upstream_port = port
        url = f"http://127.0.0.1:{self.server_port}/api/v1"
        self._command = [*HARNESS, "bot", "--url", url, "--project", project]
        self._options = {"env": environ, "cwd": folder, "text": True, "stdin": subprocess.DEVNULL}
        self._process = self._fatal = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def run(self, flag):
        """Run `harness bot` with one more flag, and return its exit code and its output."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen([*self._command, flag], **output, **self._options) as self._process:
            printed = self._process.stdout.read()
        print(printed)
        return self._process.returncode, printed

    def poll(self):
        """Poll once, which must go well."""
        code, printed = self.run("--once")
        assert (code, "warning" in printed) == (0, False), printed

    def poll_and_die_after(self, pattern):
        """Poll, and kill the bot once the server has carried out a call, before the bot hears so.

        The call is the first whose verb, path and body fit the pattern.
        """
        self._fatal = pattern
        code, printed = self.run("--once")
        assert code == -signal.SIGKILL, printed

    def kill_if_due(self, call):
        """Kill the bot if this is the chosen call, and say whether it was."""
        if is_due := bool(self._fatal and re.search(self._fatal, call, re.DOTALL)):
            self._fatal = None
            self._process.kill()
        return is_due


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        upstream.request(self.command, self.path, body, dict(self.headers))
        answer = upstream.getresponse()
        content = answer.read()
        upstream.close()
        self.server.calls.append((f"{self.command} {self.path}", answer.status))
        if answer.status < 300 and self.server.kill_if_due(f"{self.command} {self.path} {body}"):
            return
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in _HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass
