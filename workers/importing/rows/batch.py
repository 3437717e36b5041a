"""A batch of imported events, and its serialisation for pipes and temporary files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from msgspec import msgpack

from rankdeck.rules.events import Event
from workers.importing.outcomes import Discount

LENGTH_BYTES = 8


@dataclass
class Batch:
    events: list[Event] = field(default_factory=list)
    ignored: int = 0
    rejected: int = 0
    # The rest depend on what the ledger holds: see reconciling.py.
    former_keys: list[tuple[int, bytes]] = field(
        default_factory=list
    )  # an event's index, and its key in an earlier release
    shared_ids: set[str] = field(default_factory=set)  # of events that have a row for each line
    discounts: list[Discount] = field(default_factory=list)  # these are among the `ignored`
    undated_states: bool = False  # its states come from an export, which has no update times


def write_batch(stream: IO[bytes], batch: Batch) -> None:
    packed = msgpack.encode(batch)
    stream.write(len(packed).to_bytes(LENGTH_BYTES) + packed)


def read_batches(stream: IO[bytes]) -> Iterator[Batch]:
    """Yields the batches in a stream. A truncated one, as when the import was killed, is dropped."""
    decode = msgpack.Decoder(Batch).decode
    while (length := int.from_bytes(stream.read(LENGTH_BYTES))) and len(packed := stream.read(length)) == length:
        yield decode(packed)
