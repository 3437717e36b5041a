"""A loopback proxy that adds network latency."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from rankdeck.runtime.lifecycle import in_background

LOOPBACK = "127.0.0.1"


async def _forward(source: asyncio.StreamReader, sink: asyncio.StreamWriter, seconds: float) -> None:
    """Forwards data, delaying each chunk by the same time, so that the delay does not limit throughput."""
    loop = asyncio.get_running_loop()

    def deliver(piece: bytes) -> None:
        if not sink.is_closing():
            sink.write(piece)

    with suppress(OSError):
        while piece := await source.read(1 << 20):
            loop.call_later(seconds, deliver, piece)
    await asyncio.sleep(seconds)
    sink.close()


@contextmanager
def delayed(url: str, round_trip: float) -> Iterator[str]:
    """Yields a URL for the same local server, with `round_trip` seconds added to each round trip."""
    port = urlsplit(url).port
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
            await asyncio.gather(
                _forward(reader, far_writer, round_trip / 2), _forward(far_reader, writer, round_trip / 2)
            )
        writer.close()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(stop.wait())
            server.close()

    server = loop.run_until_complete(asyncio.start_server(connect, LOOPBACK, 0))
    near = server.sockets[0].getsockname()[1]
    thread = in_background(serve)
    try:
        yield url.replace(f"{LOOPBACK}:{port}", f"{LOOPBACK}:{near}")
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
