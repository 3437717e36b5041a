"""The real processes: starting, waiting and stopping."""

import json
import signal

import pytest

from loadtest.chaos.run import run
from loadtest.installation import ROLES, eventually, free_port
from loadtest.servers import own_stack


def log_of(shop, role):
    return (shop.folder / f"{role}.log").read_text()


def test_processes_wait_for_their_stores_say_so_once_and_end_cleanly(shop):
    nowhere = f"127.0.0.1:{free_port()}"
    shop.configure(
        mysql_url=f"mysql://u:p@{nowhere}/x", redis_url=f"redis://{nowhere}", kafka_servers=nowhere, log_format="json"
    )
    processes = [shop.start(role) for role in ROLES]
    for _ in range(2):  # each takes seconds, in which the others try again and again
        assert set(shop.status()["stores"].values()) == {"down"}
    assert [process.poll() for process in processes] == [None] * 3
    assert [shop.end(process, signal.SIGTERM) for process in processes] == [0] * 3
    for role in ("worker", "aggregator"):
        (line,) = map(json.loads, log_of(shop, role).splitlines())
        assert line["process"] == role and "MySQL is unavailable" in line["message"]


@pytest.mark.parametrize("role", ROLES)
def test_a_process_with_another_zone_refuses_to_start(shop, role):
    shop.record([shop.act("view", "1")])
    shop.configure(timezone="America/Lima")
    refusal = shop.run(role)
    assert refusal.returncode == 2 and refusal.stderr.count("\n") == 1 and "RANKDECK_TIMEZONE" in refusal.stderr


def test_a_port_in_use_is_refused_and_a_killed_api_frees_it(shop):
    api = shop.start("api")
    assert "RANKDECK_BIND" in shop.run("api").stderr
    api.kill()  # the parent alone

    def freed():
        assert shop.run("status").returncode == 2

    eventually(freed)


@pytest.mark.servers
def test_a_short_chaos_run_ends_exact():
    """Most faults, once each. Cutting the log kills Kafka, and the snapshot kills Redis."""
    faults = "kill one,freeze one aggregator,kill mysql,read-only,cut,empty,evict,snapshot,demote,fill,rebuild,void"
    with own_stack() as (stack, folder):
        assert run(stack, folder, seed=1, count=13, only=faults) == []


@pytest.mark.parametrize("role", ROLES)
def test_a_misspelt_kafka_property_stops_a_process_with_one_line(shop, role):
    (shop.folder / "kafka.properties").write_text("securty.protocol=ssl\n")
    shop.configure(kafka_config=str(shop.folder / "kafka.properties"))
    refusal = shop.run(role)
    assert refusal.returncode == 2 and refusal.stderr.count("\n") == 1 and "securty.protocol" in refusal.stderr
