"""The one place where settings become connections."""

import time
from contextlib import closing, suppress
from datetime import timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any, cast

from confluent_kafka import Producer

from rankdeck.boards.server import BoardServer
from rankdeck.errors import StoreDown, log
from rankdeck.kafka.client import Kafka
from rankdeck.ledger.migrations import schema
from rankdeck.ledger.migrations.migration import OnProgress
from rankdeck.ledger.mysql.database import Ledger, stored_shop
from rankdeck.rules.parsing.currencies import Currencies, Unconverted
from rankdeck.rules.reading import EventReader
from rankdeck.rules.shop import Shop
from rankdeck.runtime.host import THIS_HOST, Clock, Host
from rankdeck.settings import Settings
from rankdeck.sources.topics import TopicReaders, open_registry
from rankdeck.stack import NAMES, Stack

# Until the shop has a zone, assume the earliest one, so that no naive timestamp is rejected as being in the future.
EASTERNMOST = timezone(timedelta(hours=14))


class Stores:
    """Lazy connections to MySQL, Redis and Kafka. A store that is not configured is the local server."""

    def __init__(self, settings: Settings, clock: Clock = time.time, host: Host = THIS_HOST) -> None:
        self.settings, self.clock, self.host = settings, clock, host
        self._stack = Stack(settings.home)
        self.checking_zone: tzinfo = settings.shop.zone or EASTERNMOST  # of `topic_readers`
        self._checking: TopicReaders | None = None

    def address(self, store: str) -> str:
        return self.settings.addresses[store] or self._stack.url(store)

    def runs_locally(self, store: str) -> bool:
        """Returns whether the local server is running, without allocating ports and passwords for an unused home."""
        return (self.settings.home / "stack" / store).is_dir() and self._stack.pid(store) is not None

    @cached_property
    def ledger(self) -> Ledger:
        return self.new_ledger()

    def new_ledger(self, timeout: float = 600) -> Ledger:
        return Ledger(self.address("mysql"), self.settings.shop, self.clock, timeout, self.host)

    @cached_property
    def boards(self) -> BoardServer:
        return BoardServer(self.address("redis"), self.settings.redis_prefix)

    @cached_property
    def kafka(self) -> Kafka:
        return Kafka(self.address("kafka"), self.settings.kafka_config)

    def read_shop(self) -> Shop:
        """Reads the shop's settings, even from a missing or unmigrated ledger. Raises StoreDown."""
        with closing(self.new_ledger(timeout=3)) as ledger:
            head = schema.any_head(ledger)
        return self.ledger.variables.over(stored_shop(head) if head else Shop())

    def known_shop(self) -> Shop:
        """Returns `read_shop`'s result, or only the settings in variables while MySQL is down."""
        if self.settings.mysql_url or self.runs_locally("mysql"):
            with suppress(StoreDown):
                return self.read_shop()
        return self.settings.shop

    def copy_zone(self) -> None:
        """Copies the time zone into Redis, for an API that starts while MySQL is down."""
        with self.boards.connection() as client:
            client.hset(self.boards.publisher, "timezone", self.ledger.zone.key)

    def copied_zone(self) -> str | None:
        with self.boards.connection() as client:
            return cast(str | None, client.hget(self.boards.publisher, "timezone"))

    def reader(self, zone: tzinfo, currencies: Currencies, upgraded_at: int = 0) -> EventReader:
        settings = self.settings
        return EventReader(
            zone,
            settings.event_types,
            settings.fields,
            settings.cutover,
            currencies=currencies,
            upgraded_at=upgraded_at,
        )

    def stream_reader(self) -> EventReader:
        """Returns a reader that uses the shop's settings as last read from the ledger. Raises NoTimezone."""
        return self.reader(self.ledger.zone, self.ledger.shop.currencies(), self.ledger.upgraded_at)

    def counting_readers(self) -> TopicReaders:
        """Returns readers with the shop's current settings, which `shop.confirm` re-checks before each commit."""
        self.ledger.head()
        return self._topic_readers(self.stream_reader())

    @property
    def topic_readers(self) -> TopicReaders:
        """Returns readers for validating messages only. They convert no amounts, and need neither MySQL nor a zone."""
        zone = self.checking_zone
        if not self._checking or self._checking.reader.zone != zone:
            self._checking = self._topic_readers(self.reader(zone, Unconverted()))
        return self._checking

    def _topic_readers(self, reader: EventReader) -> TopicReaders:
        return TopicReaders(reader, self.settings.sources, self.settings.http_topic, self._registry)

    @cached_property
    def _registry(self) -> Any:
        return open_registry(self.settings.schema_registry_url)

    def start_local(self, *stores: str) -> None:
        """Starts those of the named stores (by default, all) that are local and not running."""
        local = [store for store in stores or NAMES if not self.settings.addresses[store]]
        if stopped := [store for store in local if not self._stack.pid(store)]:
            log.warning("starting the local %s, to run until `rankdeck stack down`", ", ".join(stopped))
        if local:
            self._stack.up(local)

    def check_clients(self) -> None:
        """Builds the clients without connecting, so that a configuration error is raised now and not in a thread."""
        _ = self.ledger, self.boards, self.topic_readers
        if self.settings.kafka_config:
            self.kafka.client(Producer, {"bootstrap.servers": ""})

    def migrate_ledger(self, on_progress: OnProgress | None = None) -> bool:
        """Migrates the ledger and returns whether anything changed. Redis is needed only the first time."""
        return schema.migrate(self.ledger, lambda: self.boards.reserve_prefix(self.ledger.database), on_progress)

    def create_topics(self) -> list[str]:
        """Creates Rankdeck's own topic. The shop's topics are created too only on the local Kafka."""
        settings = self.settings
        return self.kafka.create_topics([settings.http_topic] if settings.kafka_servers else settings.all_topics)
