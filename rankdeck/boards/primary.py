"""Which server holds the boards now."""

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
    """An address that follows the primary by itself, or has nothing to follow."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.doubted_at = -math.inf

    def locate(self) -> Node:
        return self.node

    def doubt(self) -> None:
        """After a failure: connections made until now may lead to the wrong server."""
        self.doubted_at = time.monotonic()


class ReportedPrimary(Primary):
    """Found by asking other nodes. While none of them answers, the last answer stands."""

    def __init__(self, informants: list[Node], arguments: dict[str, Any]) -> None:
        super().__init__(informants[0])
        self.informants = deque(informants)
        self._arguments = {"socket_timeout": ASK_TIMEOUT, "socket_connect_timeout": ASK_TIMEOUT} | arguments
        self._known = False
        self._asked_at = -math.inf
        self._asking = threading.Lock()

    def locate(self) -> Node:
        if self._asking.acquire(timeout=0 if self._known else ASK_TIMEOUT * (len(self.informants) + 1)):
            try:
                self._update()
            finally:
                self._asking.release()
        if not self._known:
            raise redis.ConnectionError("no node has said which server is the primary")
        return self.node

    def _update(self) -> None:
        if self._asked_at <= self.doubted_at and self._known:
            self.informants.rotate(-1)  # the one that was asked last may be cut off from the rest
        elif self._known and time.monotonic() - self._asked_at < ASK_AGAIN_SECONDS:
            return
        failures = []
        for _ in range(len(self.informants)):
            try:
                self.node, self._known = self.ask(self.informants[0]), True
                break
            except redis.RedisError as error:
                failures.append(error)
                self.informants.rotate(-1)
        self._asked_at = time.monotonic()
        if not self._known:  # a refusal says more than a node that is down
            raise next((error for error in failures if isinstance(error, REFUSALS)), failures[0])

    def ask(self, informant: Node) -> Node:
        arguments: dict[str, Any] = self._arguments | {"host": informant[0], "port": informant[1]}
        with redis.ConnectionPool(**arguments) as pool:
            return self._question(redis.Redis(connection_pool=pool), informant)

    def _question(self, client: redis.Redis, informant: Node) -> Node:
        raise NotImplementedError


class SentinelPrimary(ReportedPrimary):
    def __init__(self, sentinels: list[Node], arguments: dict[str, Any], service: str) -> None:
        super().__init__(sentinels, arguments)
        self.service = service

    def _question(self, client: redis.Redis, informant: Node) -> Node:
        if not (address := client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.service)):
            raise redis.ResponseError(f"the sentinel watches no primary named {self.service!r}")
        return address[0], int(address[1])


class SlotPrimary(ReportedPrimary):
    """The owner of one hash slot. To a client that keeps to that slot, it is a Redis like any other."""

    def __init__(self, nodes: list[Node], arguments: dict[str, Any], key: str) -> None:
        super().__init__(nodes, arguments)
        self.seeds, self.slot = nodes, key_slot(key.encode())

    def _question(self, client: redis.Redis, informant: Node) -> Node:
        owner, members = None, []
        for first, last, *servers in client.execute_command("CLUSTER", "SLOTS"):
            # A node leaves the host out where it is the one that the client has used.
            nodes = [(host or informant[0], port) for host, port, *_ in servers]
            members += nodes
            if first <= self.slot <= last:
                owner = nodes[0]
        if not owner:
            raise redis.ResponseError(f"no node of the cluster serves hash slot {self.slot}")
        # The URL's nodes may all be gone by the next question. The order stays, so that each gets its turn.
        current = [*self.seeds, *members]
        self.informants = deque(dict.fromkeys(node for node in [*self.informants, *current] if node in current))
        return owner
