"""Redis processes of a test's own, and the ways in which shops put them together."""

import socket
import subprocess
from contextlib import suppress
from urllib.parse import quote, urlencode

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from loadtest.installation import eventually, free_port
from rankdeck.doctor.redis import acl_rules
from rankdeck.runtime.lifecycle import in_background
from rankdeck.stack.programs import redis_server
from tests.end_to_end.own_servers.secured import PASSWORD, write_certificate

HOST = "127.0.0.1"
SENTINEL_PASSWORD = f"{PASSWORD}&sentinel"


class Server(redis.Redis):
    """A process, and its administrator's connection."""

    def __init__(self, folder, lines, tls, *flags):
        self.port = free_port()
        home = folder / str(self.port)
        home.mkdir()
        listen = [f"port {self.port}"]
        if tls:
            listen = ["port 0", f"tls-port {self.port}", "tls-replication yes", "tls-cluster yes"]
            listen += [f"tls-ca-cert-file {tls['ssl_ca_certs']}", f"tls-cert-file {tls['ssl_certfile']}"]
            listen += [f"tls-key-file {tls['ssl_keyfile']}"]
        common = [f"bind {HOST}", 'save ""', "repl-diskless-sync-delay 0"]
        (home / "redis.conf").write_text("\n".join([*listen, *common, *lines]))
        self.process = subprocess.Popen([redis_server(), "redis.conf", *flags], cwd=home, stdout=subprocess.DEVNULL)
        # A sentinel that promotes a replica also closes its clients' connections, which may be in mid-command.
        retry = Retry(NoBackoff(), 2, supported_errors=(redis.ConnectionError,))
        super().__init__(HOST, self.port, decode_responses=True, retry=retry, ssl=bool(tls), **tls)

    def answers(self):
        with suppress(redis.ConnectionError):
            return self.ping()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Servers:
    """Sentinels and clusters have TLS, and a user who has only the documented rights."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        authority = write_certificate(folder, "ca")
        write_certificate(folder, "node", authority)
        files = {"ssl_ca_certs": "ca.pem", "ssl_certfile": "node.pem", "ssl_keyfile": "node.key"}
        self.tls = {name: str(folder / file) for name, file in files.items()}

    def start(self, *lines, tls=False, flags=()):
        self.started.append(server := Server(self.folder, lines, self.tls if tls else {}, *flags))
        until(server.answers)
        return server

    def replica_of(self, primary, **options):
        replica = self.start(f"replicaof {HOST} {primary.port}", **options)
        until(lambda: replica.info()["master_link_status"] == "up")
        return replica

    def _url(self, kind, nodes, path, **parameters):
        hosts = ",".join(f"{HOST}:{node.port}" for node in nodes)
        return f"rediss+{kind}://shop:{quote(PASSWORD, safe='')}@{hosts}{path}?{urlencode(self.tls | parameters)}"

    def with_sentinels(self, prefix):
        """The URL, the primary and its replica, and the three sentinels."""
        primary = self.start(tls=True)
        pair = [primary, self.replica_of(primary, tls=True)]
        lines = [f"sentinel monitor boards {HOST} {primary.port} 2", "sentinel down-after-milliseconds boards 1000"]
        lines += ["sentinel failover-timeout boards 3000"]
        sentinels = [self.start(*lines, tls=True, flags=["--sentinel"]) for _ in range(3)]
        for server in pair:
            admit(server, "shop", PASSWORD, *acl_rules(prefix))
        for sentinel in sentinels:
            admit(sentinel, "watcher", SENTINEL_PASSWORD, "+sentinel|get-master-addr-by-name")
        states = [lambda sentinel=sentinel: sentinel.sentinel_master("boards") for sentinel in sentinels]
        until(lambda: all((state()["num-other-sentinels"], state()["num-slaves"]) == (2, 1) for state in states))
        login = {"sentinel_username": "watcher", "sentinel_password": SENTINEL_PASSWORD}
        return self._url("sentinel", sentinels, "/boards/1", **login), pair, sentinels

    def as_cluster(self, prefix):
        """The URL, which names the first node alone; the prefix's primary and its replica; two other primaries."""
        lines = ("cluster-enabled yes", "cluster-node-timeout 1500", "cluster-replica-validity-factor 0")
        buses = [free_port() for _ in range(4)]
        primary, replica, *others = nodes = [self.start(*lines, f"cluster-port {bus}", tls=True) for bus in buses]
        slot = primary.execute_command("CLUSTER", "KEYSLOT", prefix)
        rest = [number for number in range(16384) if number != slot]
        for epoch, (node, slots) in enumerate(zip([primary, *others], [[slot], rest[:1], rest[1:]], strict=True), 1):
            node.execute_command("CLUSTER", "ADDSLOTS", *slots)
            node.execute_command("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for node in nodes:
            admit(node, "shop", PASSWORD, *acl_rules(f"{{{prefix}}}", cluster=True))
            for other, bus in zip(nodes, buses, strict=True):
                if other is not node:
                    node.execute_command("CLUSTER", "MEET", HOST, other.port, bus)
        until(lambda: all(node_id(primary) in node.execute_command("CLUSTER", "NODES") for node in nodes))
        replica.execute_command("CLUSTER", "REPLICATE", node_id(primary))
        until(lambda: replica.info()["master_link_status"] == "up")
        until(lambda: all("cluster_state:ok" in node.execute_command("CLUSTER", "INFO") for node in nodes))
        until(lambda: all(node_id(replica) in str(node.execute_command("CLUSTER", "SLOTS")) for node in nodes))
        return self._url("cluster", [primary], ""), [primary, replica], others

    def stop(self):
        for server in self.started:
            server.kill()


def admit(server, user, password, *rules):
    server.execute_command("ACL SETUSER", user, "on", f">{password}", *rules)


def node_id(server):
    return server.execute_command("CLUSTER", "MYID")


def until(condition):
    def check():
        assert condition()

    eventually(check)


class Endpoint:
    """A managed Redis's address: new connections go to `target`, and the old ones stay where they are."""

    def __init__(self, target):
        self.target, self.sockets, self.silenced = target, [], set()
        self.listener = socket.create_server((HOST, 0))
        self.url = f"redis://{HOST}:{self.listener.getsockname()[1]}"
        in_background(self._accept)

    def silence(self):
        self.silenced = set(self.sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection((HOST, self.target.port))
                self.sockets += ends
                in_background(self._pass_on, *ends)
                in_background(self._pass_on, *reversed(ends))

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self.silenced:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def close(self):
        for each in (self.listener, *self.sockets):
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
