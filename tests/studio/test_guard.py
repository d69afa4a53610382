import pytest

from boxgraft.errors import BoxgraftError
from boxgraft.studio import guard, server

TOKEN = "a long enough secret"


def test_only_this_machine_and_this_page_may_ask(api):
    port = api.base_url.port
    for headers, status in [
        ({"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}, 200),
        ({"Host": f"[::1]:{port}", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "example.com"}, 403),
        ({"Host": "localhost.example.com"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ]:
        assert api.get("/classes", headers=headers).status_code == status, headers
    page = api.get("/", headers={"Sec-Fetch-Site": "cross-site"})  # A link to the page works.
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_a_token_guards_every_route(serving):
    with serving(token=TOKEN) as api:
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        for path in ("/", "/health", "/page/main.js", "/openapi.json", "/download/model.safetensors"):
            assert api.get(path).status_code == 401
            assert api.get(path, auth=("anyone", TOKEN)).status_code == 200
        for wrong in (f"Bearer {TOKEN}x", "Bearer", "Basic !", TOKEN, "Bearer é".encode()):
            assert api.get("/health", headers={"Authorization": wrong}).status_code == 401
        assert api.get("/health", headers=bearer | {"Host": "lab.example.com"}).status_code == 200
        assert api.get("/health", headers=bearer | {"Origin": "https://example.com"}).status_code == 403


@pytest.mark.parametrize(
    ("host", "token"), [("0.0.0.0", None), ("", None), ("::", None), ("127.0.0.1", "short")]
)
def test_other_addresses_need_a_real_token(host, token):
    with pytest.raises(BoxgraftError, match="BOXGRAFT_TOKEN"):
        server.listen(host, 0, token)


def test_a_large_request_is_refused_whether_or_not_it_says_so(api, monkeypatch):
    monkeypatch.setattr(guard, "MOST_BYTES", 2000)
    stated = api.build_request("POST", "/photos", files={"image": bytes(3000)})
    kind = {"Content-Type": stated.headers["Content-Type"]}
    chunked = api.build_request("POST", "/photos", content=iter([stated.read()]), headers=kind)
    assert [api.send(request).status_code for request in (stated, chunked)] == [413, 413]


def test_no_path_leads_out(api):
    for path in ("/photos/..%2Fwork.json", "/photos/%2E%2E", "/page/..%2Fserver.py", "/download/work.json"):
        assert api.get(path).status_code == 404, path
