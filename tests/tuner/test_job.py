"""`python -m tuner.job` against a dashboard that fails. `tests/cluster` runs it against a real one."""

import http.server
import json

import pytest
import ray

from tests.support.harness import loopback_server

RUNNING = {
    "type": "SUBMISSION",
    "entrypoint": "python",
    "status": "RUNNING",
    "submission_id": "other-1",
    "metadata": {"tuner.search": "other"},
}
ANSWERS = {"/api/version": {"ray_version": ray.__version__}, "/api/jobs/": [RUNNING]}


class _Failing(http.server.BaseHTTPRequestHandler):
    """It lists one job. To any other request, it hangs up or answers with the server's `status`."""

    def do_GET(self):
        if self.command == "GET" and self.path in ANSWERS:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(ANSWERS[self.path]).encode())
        elif self.server.status:
            self.send_error(self.server.status)

    do_POST = do_GET


@pytest.mark.parametrize(
    ("arguments", "status"), [("submit toy.yaml", None), ("follow other", None), ("stop other", 500)]
)
def test_a_failed_request_is_named_without_a_traceback(lab, arguments, status):
    with loopback_server(_Failing) as server:
        server.status = status
        address = f"--address=http://127.0.0.1:{server.server_port}"
        printed = lab.python("-m", "tuner.job", *arguments.split(), address, status=1, RAY_AUTH_TOKEN="sesame")
    assert "A request to the Ray dashboard failed" in printed
    assert "Traceback" not in printed
