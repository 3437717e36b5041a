"""The one place where settings become connections."""

import time
from functools import cached_property

from confluent_kafka import Producer

from rankdeck.boards.server import BoardServer
from rankdeck.errors import log
from rankdeck.host import THIS_HOST, Clock, Host
from rankdeck.kafka import Kafka
from rankdeck.ledger import schema
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.upgrading import OnProgress
from rankdeck.rules.currencies import Currencies
from rankdeck.rules.reading import EventReader
from rankdeck.settings import Settings
from rankdeck.sources.topics import TopicReaders, open_registry
from rankdeck.stack import NAMES, Stack


class Stores:
    """Nothing connects until it is used. A store that the settings don't name is the local stack's."""

    def __init__(self, settings: Settings, clock: Clock = time.time, host: Host = THIS_HOST) -> None:
        self.settings, self.clock, self.host = settings, clock, host
        self._stack = Stack(settings.home)

    def address(self, store: str) -> str:
        return self.settings.addresses[store] or self._stack.url(store)

    @cached_property
    def ledger(self) -> Ledger:
        return self.new_ledger()

    def new_ledger(self, timeout: float = 600) -> Ledger:
        return Ledger(self.address("mysql"), self.settings.zone, self.clock, timeout, self.host)

    @cached_property
    def boards(self) -> BoardServer:
        return BoardServer(self.address("redis"), self.settings.redis_prefix)

    @cached_property
    def kafka(self) -> Kafka:
        return Kafka(self.address("kafka"), self.settings.kafka_config)

    @cached_property
    def currencies(self) -> Currencies:
        return Currencies(self.settings.currency, self.settings.rates)

    def stream_reader(self) -> EventReader:
        settings = self.settings
        return EventReader(
            settings.zone, settings.event_types, settings.fields, settings.cutover, currencies=self.currencies
        )

    @cached_property
    def topic_readers(self) -> TopicReaders:
        settings = self.settings
        registry = open_registry(settings.schema_registry_url)
        return TopicReaders(self.stream_reader(), settings.sources, settings.http_topic, registry)

    def start_local(self, *stores: str) -> None:
        """Starts those of the named stores (by default, all) that are local and not running."""
        local = [store for store in stores or NAMES if not self.settings.addresses[store]]
        if stopped := [store for store in local if not self._stack.pid(store)]:
            log.warning("starting the local %s, to run until `rankdeck stack down`", ", ".join(stopped))
        if local:
            self._stack.up(local)

    def check_clients(self) -> None:
        """Raises now what a mistake in the settings would raise later, in some thread. It waits for no server."""
        _ = self.ledger, self.boards, self.topic_readers
        if self.settings.kafka_config:
            self.kafka.client(Producer, {"bootstrap.servers": ""})

    def migrate_ledger(self, on_progress: OnProgress | None = None) -> bool:
        """Redis is needed only the first time. Returns whether anything changed."""
        return schema.migrate(self.ledger, lambda: self.boards.reserve_prefix(self.ledger.database), on_progress)

    def create_topics(self) -> list[str]:
        """A shop's own topics are the shop's to create."""
        settings = self.settings
        return self.kafka.create_topics([settings.http_topic] if settings.kafka_servers else settings.all_topics)
