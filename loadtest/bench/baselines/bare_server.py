"""The upper bound for a hot page: Rankdeck's HTTP server sending a fixed response."""

import sys
from urllib.request import urlopen

from granian import Granian
from granian.constants import HTTPModes, Interfaces, Loops
from granian.rsgi import HTTPProtocol, Scope

import admin.cli  # noqa: F401 (it registers the product's event loop)
from rankdeck.settings import load_settings


class FixedResponse:
    def __init__(self, url: str) -> None:
        with urlopen(url) as page:
            self.body = page.read()
            self.headers = [header for header in page.getheaders() if header[0] not in ("connection", "date", "server")]

    async def __rsgi__(self, scope: Scope, protocol: HTTPProtocol) -> None:
        protocol.response_bytes(200, self.headers, self.body)


if __name__ == "__main__":
    port = int(load_settings().bind.rpartition(":")[2])
    server = Granian(sys.argv[1], port=port, interface=Interfaces.RSGI, loop=Loops.asyncio, http=HTTPModes.http1)
    server.serve(target_loader=FixedResponse)  # type: ignore[arg-type]
