"""How each local server is configured, started and asked whether it is ready."""

import base64
import os
import shutil
import socket
import subprocess
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from rankdeck.errors import RankdeckError
from rankdeck.stack import programs
from rankdeck.stack.addresses import HOST, Addresses
from rankdeck.stack.files import write_private
from rankdeck.stack.process import Daemon


class Server(ABC):
    """A local server. It runs in its own folder, so that configuration files need no paths to be quoted."""

    name: str
    title: str

    def __init__(self, home: Path, addresses: Addresses) -> None:
        self.addresses = addresses
        self.root = home / "stack" / self.name
        self.data = self.root / "data"
        self.log = home / "logs" / f"{self.name}.log"
        self.daemon = Daemon(self.root / "process.json")

    @property
    @abstractmethod
    def ports(self) -> list[int]:
        """Returns the server's ports, the client port first."""

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def command(self) -> list[str]:
        """Returns the command that runs the server, downloading the program if necessary."""

    @abstractmethod
    def prepare(self) -> None:
        """Writes the configuration, and creates the data if there is none."""

    @abstractmethod
    def is_ready(self) -> bool: ...

    def failure(self, what: str) -> RankdeckError:
        return RankdeckError(f"the local {self.title} {what}; see {self.log}")

    def _create_data(self, command_for: Callable[[Path], list[str]]) -> None:
        """Creates the data folder atomically, unless it exists."""
        if self.data.exists() and any(self.data.iterdir()):
            return
        for abandoned in self.root.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = self.root / f"draft-{os.getpid()}"
        with self.log.open("ab") as log:
            done = subprocess.run(command_for(draft), cwd=self.root, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if done.returncode:
            raise self.failure("could not create its data")
        draft.replace(self.data)


class MySQL(Server):
    name, title = "mysql", "MySQL"

    @property
    def ports(self) -> list[int]:
        return [self.addresses.mysql_port]

    @property
    def url(self) -> str:
        return f"mysql://rankdeck:{self.addresses.mysql_password}@{HOST}:{self.ports[0]}/rankdeck"

    def command(self) -> list[str]:
        return self._mysqld(self.data)

    def _mysqld(self, data: Path, *options: str) -> list[str]:
        as_root = ["--user=root"] if os.geteuid() == 0 else []
        return [str(programs.mysqld()), "--defaults-file=my.cnf", f"--datadir={data}", *as_root, *options]

    def prepare(self) -> None:
        settings = [
            "[mysqld]",
            f"bind_address={HOST}",
            f"port={self.ports[0]}",
            "socket=",  # none: a socket's path may hold only about 100 bytes
            "loose_mysqlx=OFF",
            "pid_file=mysqld.pid",
            "skip_name_resolve",
            "skip_log_bin",
            "character_set_server=utf8mb4",  # conda-forge builds with utf8mb3
            "collation_server=utf8mb4_0900_ai_ci",
            "secure_file_priv=NULL",
            "performance_schema=OFF",
            "innodb_flush_log_at_trx_commit=1",
            "innodb_buffer_pool_size=512M",
            "innodb_redo_log_capacity=512M",
            "innodb_log_writer_threads=OFF",  # they pay off only with many concurrent writers
            "max_allowed_packet=64M",
            "max_connections=500",
        ]
        write_private(self.root / "my.cnf", "\n".join(settings) + "\n")
        self._create_data(self._initialise)
        (self.root / "init.sql").unlink(missing_ok=True)

    def _initialise(self, draft: Path) -> list[str]:
        script = self.root / "init.sql"
        statements = [
            "CREATE DATABASE rankdeck CHARACTER SET utf8mb4",
            f"CREATE USER rankdeck@'{HOST}' IDENTIFIED BY '{self.addresses.mysql_password}'",
            f"GRANT ALL ON *.* TO rankdeck@'{HOST}' WITH GRANT OPTION",
            "ALTER USER root@localhost ACCOUNT LOCK",
        ]
        write_private(script, "".join(f"{statement};\n" for statement in statements))
        return self._mysqld(draft, "--initialize-insecure", f"--init-file={script}", "--innodb-redo-log-capacity=8M")

    def is_ready(self) -> bool:
        import pymysql

        try:
            pymysql.connect(
                host=HOST,
                port=self.ports[0],
                user="rankdeck",
                password=self.addresses.mysql_password,
                ssl_disabled=True,
                connect_timeout=2,
                read_timeout=2,
            ).close()
        except pymysql.Error:
            return False
        return True


class Redis(Server):
    name, title = "redis", "Redis"

    @property
    def ports(self) -> list[int]:
        return [self.addresses.redis_port]

    @property
    def url(self) -> str:
        return f"redis://:{self.addresses.redis_password}@{HOST}:{self.ports[0]}/0"

    def command(self) -> list[str]:
        return [str(programs.redis_server()), "redis.conf"]

    def prepare(self) -> None:
        settings = [
            f"bind {HOST}",
            f"port {self.ports[0]}",
            f"requirepass {self.addresses.redis_password}",
            "dir data",
            'save ""',
            "maxmemory-policy noeviction",
        ]
        write_private(self.root / "redis.conf", "\n".join(settings) + "\n")
        self.data.mkdir(exist_ok=True)

    def is_ready(self) -> bool:
        import redis

        try:
            with redis.Redis.from_url(self.url, socket_timeout=2) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False


class Kafka(Server):
    name, title = "kafka", "Kafka"

    @property
    def ports(self) -> list[int]:
        return [self.addresses.kafka_port, self.addresses.kafka_controller_port]

    @property
    def url(self) -> str:
        return f"{HOST}:{self.ports[0]}"

    def command(self) -> list[str]:
        return programs.kafka_command("kafka.Kafka", "server.properties")

    def prepare(self) -> None:
        self._create_data(self._format)
        self._configure(self.data)

    def _format(self, draft: Path) -> list[str]:
        self._configure(draft)
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments = ["format", f"--cluster-id={cluster}", "--config=server.properties"]
        return programs.kafka_command("kafka.tools.StorageTool", *arguments)

    def _configure(self, data: Path) -> None:
        controller = f"{HOST}:{self.ports[1]}"
        settings = [
            "process.roles=broker,controller",
            "node.id=1",
            f"controller.quorum.voters=1@{controller}",
            "controller.listener.names=CONTROLLER",
            f"listeners=PLAINTEXT://{self.url},CONTROLLER://{controller}",
            f"log.dirs={data.name}",
            "auto.create.topics.enable=false",
            f"message.max.bytes={4 * 2**20}",
            "offsets.topic.num.partitions=2",
            "offsets.topic.replication.factor=1",
            "transaction.state.log.num.partitions=2",
            "transaction.state.log.replication.factor=1",
            "transaction.state.log.min.isr=1",
            "group.initial.rebalance.delay.ms=0",
            "group.min.session.timeout.ms=3000",
            f"log.cleaner.dedupe.buffer.size={16 * 2**20}",
            # After a crash, the broker can register again only once its old session has expired.
            "broker.session.timeout.ms=3000",
            "broker.heartbeat.interval.ms=300",
            "controlled.shutdown.enable=false",  # there is no other broker to hand partitions to
        ]
        write_private(self.root / "server.properties", "\n".join(settings) + "\n")

    def is_ready(self) -> bool:
        """Returns whether the broker is in the metadata, which it is only once the controller would assign to it."""
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        try:
            socket.create_connection((HOST, self.ports[0]), timeout=2).close()  # the client would back off
            admin = AdminClient({"bootstrap.servers": self.url, "log_level": 0})
            return bool(admin.list_topics(timeout=2).brokers)
        except (OSError, KafkaException):
            return False
