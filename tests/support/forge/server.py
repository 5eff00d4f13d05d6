"""HTTP on the loopback interface, and a double's real repository through git's own backend."""

import base64
import contextlib
import json
import os
import re
import subprocess
import threading
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NO_COMMIT = "0" * 40


@dataclass
class Reply(Exception):
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


@contextlib.contextmanager
def listen(respond, clock=None):
    """Serve `respond(method, path, query, headers, body) -> Reply`, and yield the address.

    A reply of None drops the connection.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def serve(self):
            path, _, query = self.path.partition("?")
            reply = respond(self.command, path, query, self.headers, self.read_body())
            if reply is None:
                self.close_connection = True
                return
            body, kind = reply.body or b"", "application/octet-stream"
            if not isinstance(reply.body, bytes | None):
                body, kind = json.dumps(reply.body).encode(), "application/json"
            self.send_response(reply.status)
            for pair in {
                "Content-Type": kind,
                "Content-Length": len(body),
                **reply.headers,
            }.items():
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

        def read_body(self):
            if self.headers.get("Transfer-Encoding") != "chunked":
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            return body

        def handle(self):
            with contextlib.suppress(ConnectionError):  # a client that was killed, or had enough
                super().handle()

        def date_time_string(self, timestamp=None):
            return formatdate(clock and clock(), usegmt=True)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def password_in(headers):
    """Return the password of a request's basic authentication."""
    basic = base64.b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
    return basic.partition(":")[2]


def git_backend(world, user, method, path, query, headers, body, **hook):
    """Answer one of git's requests. `path` starts after the repository's. `hook` is for `HOOK`."""
    updates = []
    if path.endswith("/git-receive-pack"):
        commands = body.partition(b"PACK")[0].decode(errors="replace")
        updates = re.findall(r"([0-9a-f]{40}) refs/heads/([^\0\n]+)", commands)
    before = {branch: world.head(branch) for _, branch in updates}
    denials = [world.denial(user, branch, new == NO_COMMIT) for new, branch in updates]
    guarded = [name for name, old in before.items() if old and world.forbids_force(user, name)]
    cgi = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(world.repo.folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "REQUEST_METHOD": method,
        "REMOTE_USER": user,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        "DENIED": next(filter(None, denials), ""),
        "NO_FORCE": " ".join(f"refs/heads/{branch}" for branch in guarded),
        **hook,
    }
    output = subprocess.run(
        ["git", "http-backend"], input=body, env=cgi, capture_output=True
    ).stdout
    head, _, content = output.partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
    for branch, old in before.items():
        world.pushed(branch, old, world.head(branch), user)
    return Reply(int(fields.pop("Status", "200")[:3]), content, fields)
