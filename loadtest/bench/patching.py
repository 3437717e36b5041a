"""Single-product changes a second, with MySQL 20 ms away: `python -m loadtest.bench.patching [OTHER_RANKDECK]`."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from loadtest.bench.delay_proxy import delayed
from loadtest.bench.distance import ROUND_TRIP_SECONDS
from loadtest.installation import Installation, eventually
from loadtest.servers import own_stack

SECONDS = 5
CLIENTS = (1, 8)


def _rate(shop: Installation, clients: int) -> float:
    numbers, started = count(), time.monotonic()

    def patch_on(_: int) -> None:
        while time.monotonic() < started + SECONDS:
            shop.api.call("PATCH", "/admin/v1/products", [{"productId": f"{clients}-{next(numbers)}", "price": 5}])

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(patch_on, range(clients)))
    return next(numbers) / (time.monotonic() - started)


def rates(shop: Installation, program: list[str]) -> list[float]:
    """The program makes its ledger itself."""
    with delayed(shop.values["mysql_url"], ROUND_TRIP_SECONDS) as far:
        env = {name: value for name, value in shop.env.items() if name != "PYTHONPATH" or program[0] == sys.executable}
        subprocess.run([*program, "migrate"], env=env, cwd=shop.folder, check=True, capture_output=True)
        env["RANKDECK_MYSQL_URL"] = far
        api = subprocess.Popen([*program, "api"], env=env, cwd=shop.folder, stderr=subprocess.DEVNULL, process_group=0)
        shop.processes.append(api)
        eventually(lambda: shop.api.get("/admin/v1/formulas"))
        found = [_rate(shop, clients) for clients in CLIENTS]
        shop.end(api)
    return found


if __name__ == "__main__":
    with own_stack() as (stack, folder):
        for each in [[sys.executable, "-m", "rankdeck"], *([other] for other in sys.argv[1:])]:
            with Installation(stack, folder) as installation:
                figures = (f"{rate:.1f}/s from {n}" for n, rate in zip(CLIENTS, rates(installation, each), strict=True))
                print(f"{each[0]}: {', '.join(figures)} clients")
