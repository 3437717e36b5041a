"""Runs every check, with the three stores' checks in parallel under one deadline."""

import time
from collections.abc import Callable

from rankdeck.doctor import environment, kafka, mysql, redis
from rankdeck.doctor.findings import Finding, Findings, ok, problem, warning
from rankdeck.errors import RankdeckError
from rankdeck.runtime.lifecycle import in_background
from rankdeck.settings import Settings, load_settings
from rankdeck.stores import Stores

DEADLINE_SECONDS = 10
CHECKS: dict[str, Callable[[Stores], Findings]] = {"mysql": mysql.check, "redis": redis.check, "kafka": kafka.check}
VARIABLES = {"mysql": "mysql_url", "redis": "redis_url", "kafka": "kafka_servers"}
CORRECT_IT = "Correct that setting, in the environment or in .env."


def examine() -> dict[str, list[Finding]]:
    """Returns the findings by area."""
    report = {"settings": list(environment.check_names())}
    try:
        settings = load_settings()
    except RankdeckError as error:
        return {"settings": [*report["settings"], problem(str(error), CORRECT_IT)]}
    report["settings"][:0] = environment.check_values(settings)

    found: dict[str, list[Finding]] = {store: [] for store in CHECKS}
    threads = {store: in_background(_check_store, store, settings, found[store]) for store in CHECKS}
    deadline = time.monotonic() + DEADLINE_SECONDS
    for store, thread in threads.items():
        thread.join(max(deadline - time.monotonic(), 0))
        report[store] = list(found[store])
        if thread.is_alive():
            level = warning if report[store] else problem
            report[store].append(
                level(f"the checks did not finish within {DEADLINE_SECONDS} s", "Check the network and the server.")
            )
    return report


def _check_store(store: str, settings: Settings, found: list[Finding]) -> None:
    try:
        stores = Stores(settings)
        if getattr(settings, VARIABLES[store]) or stores.runs_locally(store):
            if store == "kafka" and not settings.timezone:
                stores.checking_zone = stores.known_shop().zone or stores.checking_zone
            for finding in CHECKS[store](stores):
                found.append(finding)  # one by one, so that they survive if the server then hangs
        else:
            found.append(ok(f"RANKDECK_{VARIABLES[store].upper()} is not set: a local server starts when it is needed"))
    except RankdeckError as error:
        found.append(problem(str(error), CORRECT_IT))
    except Exception as error:  # a crashed check must not look like a passed one
        found.append(problem(f"the server's answer was not understood: {error!r}", "Check the address and the port."))
