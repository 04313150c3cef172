"""A loopback server for one file, which misbehaves on request."""

import hashlib
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from tests.support.harness import loopback_server


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """As Hugging Face describes a large file."""
        self.send_response(200)
        self.send_header("X-Linked-Etag", f'"{hashlib.sha256(self.server.content).hexdigest()}"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        server = self.server
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(asked)
        trouble = server.script.pop(0) if server.script else None
        start = asked if server.resumes else 0
        if trouble == "stall":
            time.sleep(1)
        elif trouble in ("refuse", "busy"):
            self.send_error(404 if trouble == "refuse" else 503)
        elif start >= len(server.content):
            self.send_error(416)
        else:
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(server.content) - start))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(server.content[start:][:trouble])

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """Each entry of its `script` spoils one request: "stall", "refuse", "busy", or the bytes to end after."""
    with loopback_server(_Handler) as server:
        server.content, server.script, server.resumes = b"", [], True
        server.starts = []  # the byte from which each request asked
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        yield server
