"""The local servers, through Redis, which starts fastest. The rest of the suite covers MySQL and Kafka."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import psutil
import pytest
import redis

from rankdeck.errors import RankdeckError
from rankdeck.runtime.lifecycle import wait_until
from rankdeck.stack import NAMES, Stack, conda, programs


@pytest.fixture
def new_stack(tmp_path):
    stacks = []

    def make(name):
        stacks.append(Stack(tmp_path / name))
        return stacks[-1]

    yield make
    for made in stacks:
        made.down()


@pytest.fixture
def local(new_stack):
    return new_stack("a long home, 한글 #" + "x" * 120)


@pytest.fixture
def empty_mirror(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "nothing")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def command(stack, *arguments, **variables):
    """Captures through pipes, so it would time out if a server inherited them."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("RANKDECK_")}
    env |= {"RANKDECK_HOME": str(stack.home), **variables}
    words = [sys.executable, "-m", "rankdeck", "stack", *arguments]
    return subprocess.run(words, env=env, cwd=stack.home.parent, capture_output=True, text=True, timeout=300)


def client(stack):
    return redis.Redis.from_url(stack.url("redis"), decode_responses=True)


def test_a_restart_keeps_the_url_and_only_what_was_saved(local):
    url = local.url("redis")
    assert local.up(["redis"]) == ["redis"]
    assert local.up(["redis"]) == []
    client(local).set("saved", "yes")
    client(local).save()
    client(local).set("unsaved", "yes")
    local.down()
    assert local.pid("redis") is None
    local.up(["redis"])
    assert Stack(local.home).url("redis") == url
    assert client(local).keys() == ["saved"]
    assert (local.folder("redis") / "dump.rdb").exists()


def test_up_restarts_a_killed_server(local):
    local.up(["redis"])
    killed = local.pid("redis")
    os.kill(killed, signal.SIGKILL)
    assert local.up(["redis"]) == ["redis"]
    assert client(local).info()["process_id"] == local.pid("redis") != killed


def test_two_homes_share_nothing(new_stack):
    first, second = new_stack("first"), new_stack("second")
    first.up(["redis"])
    second.up(["redis"])
    client(first).set("owner", "first")
    first.down()
    assert client(second).get("owner") is None


def test_a_new_home_avoids_the_ports_of_a_stopped_one(new_stack, monkeypatch, tmp_path):
    first = new_stack("first")
    monkeypatch.setattr("rankdeck.stack.addresses.cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr("random.SystemRandom.sample", lambda _, ports, count: list(ports))
    urls = [stack.url(name) for stack in (first, new_stack("second")) for name in NAMES]
    assert len({url.rpartition(":")[2].partition("/")[0] for url in urls}) == 6


def test_three_commands_at_once_start_one_server(local):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: command(local, "up", "redis"), range(3)))
    assert [(run.returncode, run.stdout) for run in runs] == [(0, "")] * 3
    assert sum("Starting the local Redis" in run.stderr for run in runs) == 1
    assert client(local).info()["process_id"] == local.pid("redis")


def test_a_reused_pid_is_not_signalled(local):
    local.up(["redis"])
    pid_file = local.folder("redis").with_name("process.json")
    record = json.loads(pid_file.read_text())
    local.down()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        pid_file.write_text(json.dumps(record | {"pid": bystander.pid, "created": record["created"] - 1}))
        assert local.pid("redis") is None
        local.down()
    assert bystander.returncode == 0


def test_a_zombie_is_down(local, monkeypatch):
    local.url("redis")
    monkeypatch.setattr("threading.Thread.start", lambda _: None)  # nothing collects the server's exit status
    local.up(["redis"])
    process = psutil.Process(local.pid("redis"))
    process.kill()
    assert wait_until(lambda: process.status() == psutil.STATUS_ZOMBIE, 10)
    assert local.pid("redis") is None


def test_a_copied_home_does_not_stop_the_original(local, new_stack):
    local.up(["redis"])
    copy = new_stack("copy")
    shutil.copytree(local.home, copy.home)
    copy.down()
    assert client(local).ping()


def test_a_taken_port_is_named(local, monkeypatch):
    monkeypatch.setattr("rankdeck.stack.control.PORT_RELEASE_SECONDS", 0)
    port = urlsplit(local.url("redis")).port
    with socket.create_server(("127.0.0.1", port)), pytest.raises(RankdeckError, match=f"using port {port}"):
        local.up(["redis"])


def test_only_the_json_status_shows_passwords(local):
    local.up(["redis"])
    password = urlsplit(local.url("redis")).password
    assert json.loads(command(local, "status", "--json").stdout) == {
        "mysql": {"url": local.url("mysql"), "pid": None},
        "redis": {"url": local.url("redis"), "pid": client(local).info()["process_id"]},
        "kafka": {"url": local.url("kafka"), "pid": None},
    }
    table = command(local, "status").stdout
    assert "redis://:***@127.0.0.1" in table and "mysql://rankdeck:***@127.0.0.1" in table
    holders = [path for path in local.home.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]
    assert {path.stat().st_mode & 0o777 for path in holders} == {0o600}


def test_a_failed_download_ends_with_one_line(local, empty_mirror, tmp_path):
    user = tmp_path / "user"
    user.mkdir()
    (user / ".condarc").write_text(f"channels: [{empty_mirror}/conda-forge]")
    run = command(local, "up", "redis", HOME=str(user), XDG_CACHE_HOME=str(user), CONDARC=str(user / ".condarc"))
    _notice, error = run.stderr.splitlines()
    assert (run.returncode, run.stdout) == (2, "")
    assert error.startswith("rankdeck: cannot download Redis from conda-forge") and empty_mirror in error


def test_an_interrupted_download_is_redone_and_a_complete_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "cache_folder", lambda: tmp_path)

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        programs._download_once("Tool", interrupted)
    programs._download_once("Tool", lambda folder: (folder / "whole").touch())
    folder = programs._download_once("Tool", lambda _: pytest.fail("downloaded twice"))
    assert sorted(path.name for path in folder.iterdir()) == [".complete", "whole"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"channels": ["defaults"]}, "conda-forge"),
        ({"channel_alias": "https://mirror.example/"}, "https://mirror.example/conda-forge"),
        ({"custom_channels": {"conda-forge": "https://mirror.example"}}, "https://mirror.example/conda-forge"),
    ],
)
def test_the_channel_follows_the_users_conda_settings(settings, expected):
    assert conda.channel(settings) == expected
