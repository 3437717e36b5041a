"""The demo's own settings and stores. Of the user's settings, only RANKDECK_HOME is ever read."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import pymysql
from pydantic_settings import BaseSettings

from rankdeck.demo.traffic import TOPICS
from rankdeck.errors import RankdeckError, StoreDown
from rankdeck.runtime.lifecycle import wait_until
from rankdeck.settings import Settings
from rankdeck.stack import Stack
from rankdeck.stack.addresses import HOST
from rankdeck.stores import Stores

DATABASE = "rankdeck_demo"
NAME = "rankdeck-demo"
KAFKA_SECONDS = 60


class _HomeSetting(BaseSettings):
    model_config = Settings.model_config

    home: Path | None = None


class IsolatedSettings(Settings):
    """Settings that ignore the environment and `.env`."""

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any) -> tuple[Any]:
        return (init_settings,)


def users_home() -> Path:
    try:
        chosen = _HomeSetting().model_dump(exclude_none=True)
    except UnicodeDecodeError:
        raise RankdeckError(".env is not in UTF-8") from None
    return IsolatedSettings(**chosen).home


def demo_settings(stack: Stack) -> dict[str, Any]:
    """Returns the demo's settings. Redis and Kafka are unset, which selects the local servers."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    return {
        "mysql_url": f"{stack.url('mysql').rpartition('/')[0]}/{DATABASE}",
        "topics": ",".join(TOPICS),
        "group": NAME,
        "redis_prefix": NAME,
        "timezone": "Asia/Seoul",
        "public_scores": "true",
        "bind": f"{HOST}:{port}",
        "operator_token": f"demo-{secrets.token_hex(12)}",
    }


def reset_stores(stores: Stores) -> None:
    """Replaces whatever an earlier demo left with an empty database and empty topics."""
    with pymysql.connect(**stores.ledger.connect_params) as server:
        server.query(f"DROP DATABASE IF EXISTS {DATABASE}")
    with stores.boards.connection() as client:
        for key in client.scan_iter(f"{NAME}:*", count=5000):
            client.unlink(key)
    kafka, topics = stores.kafka, stores.settings.all_topics

    def none_left() -> bool:
        with suppress(StoreDown):
            return not kafka.topics(topics)
        return False

    for deletion in kafka.admin.delete_topics(topics).values():
        deletion.exception()  # most often, that there is no such topic
    if not wait_until(none_left, KAFKA_SECONDS):
        raise RankdeckError("the local Kafka did not delete the last demo's topics")
    kafka.create_topics(topics)
    stores.migrate_ledger()
