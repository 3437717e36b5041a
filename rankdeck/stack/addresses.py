"""A home's ports and passwords, chosen once and kept."""

import json
import random
import secrets
import socket
from dataclasses import asdict, dataclass
from pathlib import Path

from rankdeck.errors import RankdeckError
from rankdeck.stack.files import cache_folder, locked, write_private

HOST = "127.0.0.1"
# Below the ephemeral port ranges of Linux and macOS, where an outgoing connection could take a stopped server's port.
PORTS = range(20000, 30000)


@dataclass(frozen=True, repr=False)
class Addresses:
    mysql_port: int
    redis_port: int
    kafka_port: int
    kafka_controller_port: int
    mysql_password: str
    redis_password: str


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the servers do
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def load_addresses(path: Path) -> Addresses:
    if not path.exists():
        with locked(path.with_suffix(".lock")):
            if not path.exists():
                mysql, redis, kafka, controller = _claim_ports(path, 4)
                chosen = Addresses(mysql, redis, kafka, controller, secrets.token_hex(16), secrets.token_hex(16))
                write_private(path, json.dumps(asdict(chosen), indent=2) + "\n")
    try:
        return Addresses(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise RankdeckError(f"cannot read the local servers' ports and passwords in {path}: {error}") from None


def _claim_ports(owner: Path, count: int) -> list[int]:
    """Reserves free ports that no other home of this user has reserved, even one whose servers are stopped."""
    claims = cache_folder() / "ports"
    with locked(claims.with_suffix(".lock")):
        claims.mkdir(exist_ok=True)
        ports: list[int] = []
        for port in random.SystemRandom().sample(PORTS, len(PORTS)):
            claim = claims / str(port)  # a link to the home, so the claim ends when the home is deleted
            if not claim.exists() and is_free(port):
                claim.unlink(missing_ok=True)
                claim.symlink_to(owner.parent)
                ports.append(port)
                if len(ports) == count:
                    return ports
    raise RankdeckError(f"no free ports for the local servers between {PORTS[0]} and {PORTS[-1]}")
