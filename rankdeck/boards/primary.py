"""Finds the Redis primary that holds the boards: a fixed address, or through Sentinel or Cluster."""

import math
import threading
import time
from collections import deque
from typing import Any

import redis
from redis.crc import key_slot

from rankdeck.redis_url import Node

ASK_AGAIN_SECONDS = 5
ASK_TIMEOUT = 0.5  # short, since a reader or the publisher waits meanwhile, and the next node may answer
REFUSALS = (redis.ResponseError, redis.AuthenticationError)


class Primary:
    """A fixed address: a single server, or an endpoint that handles failover itself."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.invalidated_at = -math.inf

    def locate(self) -> Node:
        return self.node

    def invalidate(self) -> None:
        """Records a failure. Connections opened before now may lead to the wrong server, and will be reopened."""
        self.invalidated_at = time.monotonic()


class DiscoveredPrimary(Primary):
    """A primary that is discovered by asking other nodes. While none of them replies, the last known one is used."""

    def __init__(self, peers: list[Node], arguments: dict[str, Any]) -> None:
        super().__init__(peers[0])
        self.peers = deque(peers)
        self._arguments = {"socket_timeout": ASK_TIMEOUT, "socket_connect_timeout": ASK_TIMEOUT} | arguments
        self._known = False
        self._asked_at = -math.inf
        self._asking = threading.Lock()

    def locate(self) -> Node:
        if self._asking.acquire(timeout=0 if self._known else ASK_TIMEOUT * (len(self.peers) + 1)):
            try:
                self._update()
            finally:
                self._asking.release()
        if not self._known:
            raise redis.ConnectionError("no node has said which server is the primary")
        return self.node

    def _update(self) -> None:
        if self._asked_at <= self.invalidated_at and self._known:
            self.peers.rotate(-1)  # the node that was asked last may be partitioned from the rest
        elif self._known and time.monotonic() - self._asked_at < ASK_AGAIN_SECONDS:
            return
        failures = []
        for _ in range(len(self.peers)):
            try:
                self.node, self._known = self.ask(self.peers[0]), True
                break
            except redis.RedisError as error:
                failures.append(error)
                self.peers.rotate(-1)
        self._asked_at = time.monotonic()
        if not self._known:  # a refusal is more informative than a node that is down
            raise next((error for error in failures if isinstance(error, REFUSALS)), failures[0])

    def ask(self, peer: Node) -> Node:
        arguments: dict[str, Any] = self._arguments | {"host": peer[0], "port": peer[1]}
        with redis.ConnectionPool(**arguments) as pool:
            return self._query_primary(redis.Redis(connection_pool=pool), peer)

    def _query_primary(self, client: redis.Redis, peer: Node) -> Node:
        raise NotImplementedError


class SentinelPrimary(DiscoveredPrimary):
    def __init__(self, sentinels: list[Node], arguments: dict[str, Any], service: str) -> None:
        super().__init__(sentinels, arguments)
        self.service = service

    def _query_primary(self, client: redis.Redis, peer: Node) -> Node:
        if not (address := client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.service)):
            raise redis.ResponseError(f"the sentinel watches no primary named {self.service!r}")
        return address[0], int(address[1])


class SlotPrimary(DiscoveredPrimary):
    """The cluster node that owns one hash slot. A client that uses only that slot can treat it as a single server."""

    def __init__(self, nodes: list[Node], arguments: dict[str, Any], key: str) -> None:
        super().__init__(nodes, arguments)
        self.seeds, self.slot = nodes, key_slot(key.encode())

    def _query_primary(self, client: redis.Redis, peer: Node) -> Node:
        owner, members = None, []
        for first, last, *servers in client.execute_command("CLUSTER", "SLOTS"):
            # A node omits the host if it is the one that the client connected to.
            nodes = [(host or peer[0], port) for host, port, *_ in servers]
            members += nodes
            if first <= self.slot <= last:
                owner = nodes[0]
        if not owner:
            raise redis.ResponseError(f"no node of the cluster serves hash slot {self.slot}")
        # The URL's nodes may all be gone by the next lookup. The order is kept, so that the rotation reaches each node.
        current = [*self.seeds, *members]
        self.peers = deque(dict.fromkeys(node for node in [*self.peers, *current] if node in current))
        return owner
