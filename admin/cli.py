"""`rankdeck api`: the Flask app on Granian."""

import gc
import os
import socket
import tempfile
import time
from contextlib import suppress
from typing import Any

import click
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from rankdeck import logs
from rankdeck.errors import RankdeckError, StoreDown, log
from rankdeck.ledger import schema
from rankdeck.lifecycle import in_background
from rankdeck.settings import Settings, load_settings
from rankdeck.stores import Stores

THREADS = 32
STOP_SECONDS = 2
GRANIAN_LOGS: dict[str, Any] = {"loggers": {"_granian": {"propagate": True}, "granian.access": {"propagate": True}}}


def _listening_address(settings: Settings) -> tuple[str, int]:
    """Granian would share a port that another API has, and split the requests with it."""
    host, _, port = settings.bind.rpartition(":")
    try:
        family, _, _, _, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address[:2], family=family).close()
    except OSError as error:
        raise RankdeckError(f"RANKDECK_BIND: can't listen on {settings.bind}: {error.strerror}") from None
    return str(address[0]), int(port)


def _load_app(_: str) -> Any:
    """Runs in each serving process, after the metrics' folder has been named."""
    from admin.app import create_app

    settings = load_settings()
    logs.configure("api", settings.log_format)
    in_background(_exit_with_parent, os.getppid())
    app = create_app(Stores(settings))
    in_background(_upgrade, Stores(settings))
    gc.freeze()
    return app


def _upgrade(stores: Stores) -> None:
    """Beside the serving, since an upgrade can be long."""
    try:
        with suppress(StoreDown):
            stores.migrate_ledger()
    except RankdeckError as error:
        log.error("%s", error)
    stores.ledger.disconnect()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


@click.command()
def api() -> None:
    """Serve the HTTP API on RANKDECK_BIND, with RANKDECK_API_WORKERS processes. Any number may run."""
    settings = load_settings()
    logs.configure("api", settings.log_format)
    host, port = _listening_address(settings)
    stores = Stores(settings)
    stores.check_clients()
    stores.start_local()
    settings.effective_operator_token()
    stores.ledger = stores.new_ledger(timeout=3)
    with suppress(StoreDown):  # it serves what it can meanwhile, and the worker or the aggregator migrates
        if schema.usable_version(stores.ledger) is None:
            stores.migrate_ledger()
    stores.ledger.disconnect()
    log.info("serving http://%s, with its manual at /docs", settings.bind)
    with tempfile.TemporaryDirectory(prefix="rankdeck-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        Granian(
            "rankdeck",
            host,
            port,
            interface=Interfaces.WSGI,
            workers=settings.api_workers,
            blocking_threads=THREADS,
            respawn_failed_workers=True,
            workers_kill_timeout=STOP_SECONDS,
            log_level=LogLevels.error,
            log_dictconfig=GRANIAN_LOGS,
        ).serve(target_loader=_load_app)
