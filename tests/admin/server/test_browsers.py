"""The real server carries sessions, forms, large uploads and streamed responses."""

import hashlib
import json
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil
import pytest

from admin.cli import THREADS
from admin.web.bodies import MAX_BODY_BYTES
from loadtest.installation import eventually
from tests.admin.server.browser_api import MAX_UPLOAD_BYTES

MIB = 1 << 20


@pytest.fixture
def browser(shop):
    shop.configure(api_body_seconds="5")
    shop.spawn("api", "tests.admin.server.browser_api")
    eventually(lambda: shop.api.get("/healthz"))
    with httpx.Client(base_url=shop.settings.client_url, timeout=60, trust_env=False) as client:
        yield client


def send_headers(shop, method, path, *headers):
    connection = HTTPConnection(shop.settings.bind, timeout=60)
    connection.putrequest(method, path)
    for header in headers:
        connection.putheader(*header)
    connection.endheaders()
    return closing(connection)


def peak_memory(shop):
    (worker,) = [child for child in psutil.Process(shop.processes[-1].pid).children() if child.net_connections()]
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) << 10


def test_a_form_starts_a_session_and_its_view_runs_once(shop, browser):
    logins = [browser.post("/login", data={"email": "zoë+1@shop.example"}) for _ in range(2)]
    assert [login.text for login in logins] == ["1", "2"]
    cookies = [header.partition(";")[0] for header in logins[0].headers.get_list("Set-Cookie")]
    assert [cookie.partition("=")[0] for cookie in cookies] == ["theme", "session"]
    with send_headers(shop, "GET", "/account", *(("Cookie", cookie) for cookie in cookies)) as connection:
        assert json.load(connection.getresponse()) == {"email": "zoë+1@shop.example", "theme": "dark"}


def test_100_mb_are_uploaded_and_downloaded_in_bounded_memory(shop, browser, tmp_path):
    token, path = ("Authorization", f"Bearer {shop.values['operator_token']}"), tmp_path / "export"
    before = peak_memory(shop)
    with browser.stream("GET", "/download?megabytes=100") as download, path.open("wb") as file:
        file.writelines(download.iter_bytes())
    assert download.headers["Content-Length"] == str(100 * MIB) and len(download.headers.get_list("Set-Cookie")) == 2
    expected = hashlib.sha1()
    for number in range(100):
        expected.update(bytes([number]) * MIB)
    with path.open("rb") as file:
        uploaded = browser.post("/upload", data={"kind": "orders"}, files={"file": file}, headers=[token])
    path.unlink()
    assert uploaded.json() == {"kind": "orders", "sha1": expected.hexdigest()}
    assert peak_memory(shop) - before < 40 * MIB

    # These are refused without a byte of their bodies.
    for route, size, headers, status in [
        ("/upload", 100 * MIB, [], 401),
        ("/upload", MAX_UPLOAD_BYTES + MIB, [token], 413),
        ("/login", MAX_BODY_BYTES + MIB, [token], 413),
        ("/nowhere", MIB, [token], 404),
    ]:
        form = ("Content-Type", "application/x-www-form-urlencoded")
        with send_headers(shop, "POST", route, ("Content-Length", size), form, *headers) as connection:
            assert connection.getresponse().status == status


def test_stalled_downloads_hold_no_thread_and_an_upload_times_out_only_if_it_stalls(shop, browser):
    with ExitStack() as opened:
        for _ in range(THREADS + 1):
            connection = opened.enter_context(send_headers(shop, "GET", "/download?megabytes=8"))
            assert opened.enter_context(connection.getresponse()).status == 200
        assert browser.get("/healthz").status_code == 200

    def slow_upload():
        yield b'--x\r\nContent-Disposition: form-data; name="kind"\r\n\r\nslow\r\n'
        yield b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        for _ in range(6):
            yield bytes(MAX_BODY_BYTES + MIB)
            time.sleep(1)
        yield b"\r\n--x--\r\n"

    headers = {
        "Authorization": f"Bearer {shop.values['operator_token']}",
        "Content-Type": "multipart/form-data; boundary=x",
    }
    with send_headers(shop, "POST", "/upload", ("Content-Length", 50 * MIB), *headers.items()) as stalled:
        assert browser.post("/upload", content=slow_upload(), headers=headers).json()["kind"] == "slow"
        assert stalled.getresponse().status == 408
