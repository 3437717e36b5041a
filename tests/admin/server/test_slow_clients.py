"""The real server, among clients that stall."""

import json
import resource
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import httpx
import psutil
import pytest

from admin.cli import THREADS
from admin.web.bodies import MAX_BODY_BYTES
from loadtest.installation import eventually

CROWD = THREADS + 8
EVENT = {"eventId": "1", "eventType": "VIEWED", "productId": "a"}
LARGE_FILE = "/docs/assets/swagger-ui-bundle.js"


@pytest.fixture
def connect(shop):
    """Opens a connection to the API with a small receive buffer, and sends it some text."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as opened:

        def open_one(text=""):
            connection = opened.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(30)
            connection.connect(("127.0.0.1", int(shop.settings.bind.split(":")[1])))
            connection.sendall(text.encode())
            return connection

        yield open_one
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n"


def upload(token, framing="Content-Length: 100", body="["):
    return f"POST /api/v1/events HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {token}\r\n{framing}\r\n\r\n{body}"


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())["meta"].get("message")


def clients_of(api):
    """The connections that the server still holds."""
    (worker,) = [child for child in psutil.Process(api.pid).children() if child.net_connections()]
    connections = worker.net_connections()
    (port,) = {each.laddr.port for each in connections if each.status == "LISTEN"}
    return [each for each in connections if each.laddr.port == port and each.raddr]


def test_pages_and_uploads_are_served_among_idle_connections_stalled_uploads_and_slow_readers(shop, connect):
    shop.record([shop.act("view", "a")])
    shop.configure(api_body_seconds="3600", api_idle_seconds="3600")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # as most systems start a process
    api = shop.start("api")
    resource.setrlimit(resource.RLIMIT_NOFILE, (2048, hard))
    idle = [connect() for _ in range(1100)]
    uploads = [connect(upload(shop.values["ingest_token"])) for _ in range(CROWD)]
    strangers = [connect(upload("wrong")) for _ in range(CROWD)]
    for _ in range(CROWD):
        connect(get(LARGE_FILE) * 4)

    assert {answer(connection)[0] for connection in strangers} == {401}
    shop.shows([("a", 0.1)])
    assert eventually(lambda: shop.api.call("POST", "/api/v1/events", EVENT)).data == {"accepted": 1}
    idle[0].sendall(get("/healthz").encode())
    uploads[0].sendall(f"{json.dumps(EVENT):98}]".encode())
    assert (answer(idle[0]), answer(uploads[0])) == ((200, None), (202, None))
    assert shop.end(api, signal.SIGTERM) == 0
    assert "Traceback" not in (shop.folder / "api.log").read_text()


def test_every_kind_of_stalled_client_is_disconnected(shop, connect):
    shop.configure(api_body_seconds="1", api_idle_seconds="2")
    api, token = shop.start("api"), shop.values["ingest_token"]
    late = (408, "the request body did not arrive within 1 s")
    assert answer(connect(upload(token, "Transfer-Encoding: chunked", "1\r\n[\r\n"))) == late
    for text in ("", "GET /hea", get("/healthz"), upload("wrong"), upload(token), get(LARGE_FILE) * 8):
        connect(text)
    trickle = connect(upload(token, "Content-Length: 100000"))
    trickle.settimeout(0.1)
    while True:
        with suppress(TimeoutError):
            trickle.recv(1, socket.MSG_PEEK)
            break
        trickle.sendall(b" ")
    assert answer(trickle) == late

    def none_left():
        assert clients_of(api) == []

    eventually(none_left)


def test_bodies_in_memory_are_bounded_and_release_their_capacity(shop, connect):
    shop.start("api")
    request = upload(shop.values["ingest_token"], f"Content-Length: {MAX_BODY_BYTES}", " " * (MAX_BODY_BYTES - 1))
    uploads = [connect(request) for _ in range(THREADS)]

    def post():
        headers = {"Authorization": f"Bearer {shop.values['ingest_token']}"}
        return httpx.post(f"{shop.settings.client_url}/api/v1/events", headers=headers, json=EVENT, trust_env=False)

    def answers(status):
        assert post().status_code == status

    def is_full():
        # A post that takes the capacity for an upload's last bytes gets that upload refused.
        for refused in select.select(uploads, [], [], 0)[0]:
            refused.close()
            uploads[uploads.index(refused)] = connect(request)
        answers(503)

    eventually(is_full)
    for connection in uploads:
        connection.close()
    eventually(lambda: answers(202))


def test_the_server_passes_requests_on_unchanged(shop, connect):
    product, origin = "é/한 %41?", "https://shop.example"
    shop.record([shop.act("view", product)])
    shop.configure(cors_origins=origin)
    shop.start("api")
    token = shop.values["operator_token"]
    with httpx.Client(base_url=shop.settings.client_url, headers={"Authorization": f"Bearer {token}"}) as http:
        body = json.dumps([{"productId": product, "category": "가구"}]).encode()
        assert http.patch("/admin/v1/products", content=iter([body[:9], body[9:]])).status_code == 200
        assert "127.0.0.1" in http.get("/admin/v1/audit").text
        found = http.get("/api/v1/products/%C3%A9%2F%ED%95%9C%20%2541%3F", params={"category": "가구"})
        assert (found.json()["data"]["productId"], found.json()["data"]["rank"]) == (product, 1)
        for odd in ({"X-Name": "é".encode()}, {"Origin": b"\xff"}, {"If-None-Match": b"\xff"}):
            assert http.get("/api/v1/rankings", headers=odd).status_code == 200
        assert http.get("/api/v1/products/%FF").status_code == 404
        for _ in range(5):  # from the cache too
            page = http.get("/api/v1/rankings", headers={"Origin": origin})
            assert page.headers["Access-Control-Allow-Origin"] == origin
            plain = http.get("/api/v1/rankings")
            assert "Access-Control-Allow-Origin" not in plain.headers
            assert http.get("/api/v1/rankings", headers={"If-None-Match": plain.headers["ETag"]}).status_code == 304
        assert http.head(LARGE_FILE).headers["Content-Length"] == str(len(http.get(LARGE_FILE).content))
    size = MAX_BODY_BYTES + 1
    assert answer(connect(upload(token, f"Content-Length: {size + 1}")))[0] == 413
    assert answer(connect(upload(token, "Transfer-Encoding: chunked", f"{size:x}\r\n{' ' * size}")))[0] == 413
    assert answer(connect(get("/api/v1/rankings?category=가구"))) == (200, None)


def test_connections_are_limited_to_the_open_files_allowed():
    code = "import logging, resource; from admin.server.connections import raise_file_limit; logging.basicConfig()"
    code += "; resource.setrlimit(resource.RLIMIT_NOFILE, (512, 1024)); print(raise_file_limit(8192))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "768\n" and "RANKDECK_API_CONNECTIONS" in run.stderr
