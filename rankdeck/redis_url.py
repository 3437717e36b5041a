"""Parses RANKDECK_REDIS_URL, which names one server, some sentinels or some nodes of a cluster."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

Node = tuple[str, int]

PLAIN, SENTINEL, CLUSTER = "", "sentinel", "cluster"
EXAMPLES = {
    PLAIN: "redis://:password@host:6379/0",
    SENTINEL: "redis+sentinel://:password@host:26379,host:26379/mymaster/0",
    CLUSTER: "redis+cluster://:password@host:6379,host:6379",
}


class RedisUrl(NamedTuple):
    kind: str
    nodes: list[Node]
    service: str  # the sentinels' name for the primary
    plain: str  # the same login, database and parameters, for the first node alone


def parse_redis_url(url: str) -> RedisUrl:
    """Parses the URL. Errors never quote it, since any part of a malformed URL may hold the password."""
    found = re.fullmatch(r"(?i:(rediss?)(?:\+(sentinel|cluster))?)://([^/?#]*@)?([^/?#]+)([^?#]*)(\?[^#]*)?#?", url)
    if not found:
        raise _malformed(PLAIN)
    scheme, kind, login, hosts, path, query = found.groups("")
    kind, service = kind.lower(), ""
    if "@" in path + query:  # an unescaped character ended the password early
        raise ValueError("special characters in the password and the parameters must be percent-encoded")
    nodes = [_node(host, kind) for host in hosts.split(",")]
    if kind == SENTINEL:
        service, _, database = path.removeprefix("/").partition("/")
        path = f"/{database}"
        if not service:
            raise ValueError(f"must give the sentinels' name for the primary, as in {EXAMPLES[SENTINEL]}")
    if kind == PLAIN and len(nodes) > 1:
        raise ValueError("several hosts need redis+sentinel:// or redis+cluster://")
    if not re.fullmatch(r"/?\d*/?", path):
        raise ValueError(f"the database must be a number, as in {EXAMPLES[kind]}")
    if kind == CLUSTER and path.strip("/0"):
        raise ValueError("a cluster has only database 0")
    return RedisUrl(kind, nodes, unquote(service), f"{scheme.lower()}://{login}{hosts.partition(',')[0]}{path}{query}")


def _node(text: str, kind: str) -> Node:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port != 0:
            return unquote(parts.hostname), parts.port or (26379 if kind == SENTINEL else 6379)
    except ValueError:
        pass
    raise _malformed(kind)


def _malformed(kind: str) -> ValueError:
    return ValueError(f"must look like {EXAMPLES[kind]}, with special characters in the password percent-encoded")
