import pytest
from werkzeug import Request, Response
from werkzeug.test import Client

from tuner.views.mlflow import access


@pytest.fixture
def client():
    return Client(access.TokenGate(Request.application(lambda request: Response(request.full_path)), "sesame"))


@pytest.mark.parametrize(
    "request_",
    [
        {"path": "/"},
        {"path": "/health/../api"},
        {"path": "/api?token="},
        {"path": "/api?token=sésame"},
        {"path": "/api", "headers": {"Authorization": "Bearer sesam"}},
        {"path": "/api", "auth": ("sesame", "sesame")},
        {"path": "/api", "method": "OPTIONS"},
    ],
)
def test_a_request_without_the_token_is_refused(client, request_):
    assert client.open(**request_).status_code == 401


def test_the_link_logs_a_browser_in_with_a_cookie_that_is_not_the_token(client):
    first = client.get("/?token=sesame&a=1")
    assert first.text == "/?a=1"
    assert "sesame" not in first.headers["Set-Cookie"] and "HttpOnly" in first.headers["Set-Cookie"]
    assert client.post("/api", headers={"Origin": "http://localhost"}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://localhost:8000"},
        {"Origin": "null"},
        {"Origin": "https://elsewhere.example", "Authorization": "Bearer sesame"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_origin_is_refused_although_the_browser_is_logged_in(client, headers):
    client.get("/?token=sesame")
    assert client.get("/api", headers=headers).status_code == 403


def test_a_link_on_another_page_still_opens_it(client):
    assert client.get("/?token=sesame", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


def test_the_server_does_not_start_without_a_token(monkeypatch):
    monkeypatch.setenv(access.TOKEN_VARIABLE, "")
    with pytest.raises(RuntimeError, match="must hold the server's token"):
        access.on_starting(None)
