"""A token in front of MLflow's server, whose own login needs a user database.

This module is a Gunicorn configuration: `--config=python:tuner.views.mlflow.access`.
"""

import hmac
import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.http import dump_cookie

TOKEN_VARIABLE = "MLFLOW_TRACKING_TOKEN"  # MLflow's client reads the same variable
_NO_TOKEN = "This server needs its token. Open the link with ?token=..., or set MLFLOW_TRACKING_TOKEN for a client.\n"
_OTHER_ORIGIN = "This server does not answer pages from another origin.\n"
_HIDE_ASSISTANT = (
    b'<script>localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true")</script>'
    b'<style>[data-assistant-ui], [data-component-id*="assistant"] {display: none !important}</style>'
)

control_socket_disable = True  # nothing uses it


def _equal(given: str | None, wanted: str) -> bool:
    return hmac.compare_digest((given or "").encode(), wanted.encode())


def _is_from_another_origin(request: Request) -> bool:
    """Another port of this machine is another origin, but a browser would send our cookie along from there."""
    if request.origin is not None:
        return request.origin.partition("://")[2] != request.host
    opens_the_page = request.method == "GET" and request.path == "/"
    return request.headers.get("Sec-Fetch-Site") in ("same-site", "cross-site") and not opens_the_page


class TokenGate:
    """Lets a request through if it has the token: in the link, in a header, or in the cookie that the link sets."""

    def __init__(self, application: WSGIApplication, token: str) -> None:
        self._application, self._token = application, token
        # Servers on several ports share a browser's cookies, so each has its own name. Neither part reveals the token.
        self._cookie_name = f"tuner-{self._derive('name')[:8]}"
        self._cookie_value = self._derive("value")

    def _derive(self, purpose: str) -> str:
        return hmac.digest(self._token.encode(), purpose.encode(), "sha256").hex()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ, shallow=True)
        if _is_from_another_origin(request):
            return Response(_OTHER_ORIGIN, 403)(environ, start_response)
        if _equal(request.args.get("token"), self._token):
            return self._log_in(request, start_response)
        has_header = request.authorization is not None and _equal(request.authorization.token, self._token)
        has_cookie = _equal(request.cookies.get(self._cookie_name), self._cookie_value)
        if has_header or has_cookie or request.path == "/health":
            return self._application(environ, start_response)
        return Response(_NO_TOKEN, 401, {"WWW-Authenticate": "Bearer"})(environ, start_response)

    def _log_in(self, request: Request, start_response: StartResponse) -> Iterable[bytes]:
        cookie = dump_cookie(self._cookie_name, self._cookie_value, httponly=True, samesite="Strict")

        def start_with_cookie(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            return start_response(
                status, [*headers, ("Set-Cookie", cookie), ("Referrer-Policy", "strict-origin")], *error
            )

        query = urlencode([item for item in request.args.items(multi=True) if item[0] != "token"])
        return self._application(request.environ | {"QUERY_STRING": query}, start_with_cookie)


def without_assistant(application: WSGIApplication) -> WSGIApplication:
    """Under Gunicorn, MLflow's assistant has no back end. Its page would open the panel anyway, and has no switch."""

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != "/":
            return application(environ, start_response)
        unconditional = {key: value for key, value in environ.items() if not key.startswith("HTTP_IF_")}
        page = Response.from_app(application, unconditional, buffered=True)
        page.set_data(page.get_data().replace(b"</head>", _HIDE_ASSISTANT + b"</head>", 1))
        return page(environ, start_response)

    return answer


def on_starting(server: Any) -> None:
    if not os.environ.get(TOKEN_VARIABLE):
        raise RuntimeError(f"{TOKEN_VARIABLE} must hold the server's token")


def post_worker_init(worker: Any) -> None:
    worker.wsgi = TokenGate(without_assistant(worker.wsgi), os.environ[TOKEN_VARIABLE])
