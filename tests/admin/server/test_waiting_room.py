"""The gateway gets more requests for unpublished category pages than it has threads."""

import threading
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest
from werkzeug.wrappers import Response

from admin.server.event_loop import EagerLoop
from admin.server.gateway import Gateway
from admin.server.page_cache import PATH, PageCache
from admin.server.waiting_room import WAITED
from admin.services.latency import Latency

THREADS, SLOTS, CROWD = 4, 3, 10


@pytest.fixture
def server(monkeypatch):
    """Its app holds each reader of a category until `made` is set."""
    monkeypatch.setattr("admin.server.waiting_room.PAUSE_SECONDS", 0.01)
    monkeypatch.setattr("admin.server.waiting_room.MAX_WAIT_SECONDS", 60)
    server = SimpleNamespace(made=threading.Event(), published={}, waited=[])

    def app(environ, start_response):
        if environ["QUERY_STRING"]:
            server.waited.append(environ[WAITED])
            server.made.wait(60)
        return Response("from the app")(environ, start_response)

    def get(path, query="", **headers):
        answer = Future()
        protocol = SimpleNamespace(response_bytes=lambda status, headers, body: answer.set_result(body))
        connection = {"server": "shop:80", "client": "home:1", "scheme": "http", "http_version": "1.1"}
        scope = SimpleNamespace(
            method="GET", path=path, query_string=query, headers=headers, authority="", **connection
        )
        loop.call_soon_threadsafe(print, gateway.__rsgi__(scope, protocol))
        return answer

    pages = PageCache(app, lambda addresses: list(map(server.published.get, addresses)), Latency())
    gateway, server.get = Gateway(pages, pages, lambda _: 0, THREADS, 1), get
    with closing(EagerLoop()) as loop:
        yield server
        server.made.set()


def crowd_of(server):
    return [server.get(PATH, f"category={number}") for number in range(CROWD)]


def test_other_requests_are_answered_meanwhile_and_then_the_whole_crowd(server):
    crowd = crowd_of(server)
    assert server.get(PATH).result(30) == b"from the app"
    assert not any(reader.done() for reader in crowd)
    server.made.set()
    assert [reader.result(30) for reader in crowd] == [b"from the app"] * CROWD
    assert sum(seconds >= 0.01 for seconds in server.waited) >= CROWD - SLOTS


def test_a_reader_without_a_thread_gets_its_page_once_that_is_published(server):
    crowd_of(server)
    reader = server.get(PATH, "brand=Aro")
    server.get(PATH).result(30)  # by which the reader has missed once
    server.published["brand=Aro"] = b"published", []
    assert reader.result(30) == b"published"


def test_a_page_that_many_in_a_batch_want_is_rendered_once():
    asked = []

    def render(addresses):
        asked.extend(addresses)
        return [None if address == "missing" else (address.encode(), []) for address in addresses]

    pages = PageCache(None, render, Latency()).published(["hot", "missing", "other", "hot", "missing", "hot"])
    assert asked == ["hot", "missing", "other"]
    assert [page and page.body for page in pages] == [b"hot", None, b"other", b"hot", None, b"hot"]
