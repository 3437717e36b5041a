"""Rankdeck beside a Flink SQL job, on the same backlog. It needs Maven and a JDK on PATH."""

import shutil
import subprocess
from pathlib import Path
from string import Template

from loadtest.bench.harness.backlog import Backlog
from loadtest.bench.harness.timing import moment_when
from loadtest.bench.scenarios.sustained import drain, serving
from loadtest.shop_setup import NewShop
from rankdeck.stack.files import cache_folder

JOB = Path(__file__).parents[1] / "baselines" / "flink_job"
EVENTS = 10_000_000  # enough that folding and compaction run during the drain
VERSION = "2.2.1"
PARTS = ("clients", "connector-base", "json", "statebackend-rocksdb", "table-api-java-bridge", "table-planner-loader")
LIBRARIES = [
    *(("org.apache.flink", f"flink-{part}", VERSION) for part in (*PARTS, "table-runtime")),
    ("org.apache.flink", "flink-sql-connector-kafka", "5.0.0-2.2"),
    ("redis.clients", "jedis", "5.2.0"),
]
TUNING = {
    "parallelism.default": 2,
    "pipeline.object-reuse": "true",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "200 ms",
    "table.exec.mini-batch.size": 50_000,
    "execution.checkpointing.interval": "10 s",
    "execution.checkpointing.incremental": "true",
    "state.backend.rocksdb.use-bloom-filter": "true",
    "taskmanager.memory.managed.size": "1 gb",
    **dict.fromkeys(["rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"], "127.0.0.1"),
}


def _class_path() -> str:
    folder = cache_folder() / f"flink-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    dependency = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    dependencies = "".join(dependency.format(*each) for each in LIBRARIES)
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>rankdeck</groupId><artifactId>peer</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )
    subprocess.run(["mvn", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"], cwd=folder, check=True)
    subprocess.run(["javac", "-cp", "jars/*", "-d", ".", JOB / "Rankings.java"], cwd=folder, check=True)
    return f"{folder}:{folder}/jars/*"


def _flink_rate(backlog: Backlog, class_path: str, state: str) -> float:
    """Returns Flink's rate, timed from its first score until the top of its four boards is exact."""
    shop, leaders = backlog.shop, backlog.leaders
    redis, prefix = shop.stores.boards.redis, f"{shop.name}:flink-{state}:"
    settings = TUNING | {"state.backend.type": state, "execution.checkpointing.dir": (shop.folder / state).as_uri()}
    settings |= {"table.local-time-zone": "UTC", "redis.url": shop.values["redis_url"], "redis.prefix": prefix}
    files = shop.folder / "job.sql", shop.folder / "job.properties"
    files[0].write_text(
        Template((JOB / "rankings.sql").read_text()).substitute(topic=shop.topic, kafka=shop.values["kafka_servers"])
    )
    files[1].write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    with (log := shop.folder / f"flink-{state}.log").open("w") as output:
        command = ["java", "-Xmx4g", "-XX:+UseParallelGC", "-cp", class_path, "Rankings", *map(str, files)]
        job = subprocess.Popen(command, stdout=output, stderr=output, process_group=0)
    shop.processes.append(job)

    def tops() -> list:
        if job.poll() is not None:
            raise RuntimeError(f"Flink has ended: see {log}")
        return [redis.zrevrange(key, 0, 2, withscores=True) for key in redis.scan_iter(f"{prefix}*", count=1000)]

    started = moment_when(tops)
    seconds = moment_when(lambda: tops() == [leaders] * 4) - started
    shop.end(job)
    shutil.rmtree(shop.folder / state, ignore_errors=True)
    return backlog.events / seconds


def flink(new_shop: NewShop) -> None:
    class_path = _class_path()
    with new_shop() as shop:
        backlog = serving(shop)
        backlog.send(EVENTS)
        rates = {state: _flink_rate(backlog, class_path, state) for state in ("hashmap", "rocksdb")}
        ours = drain(backlog)
    print(f"Draining {EVENTS:,} events\n  Rankdeck: {ours}")
    for state, rate in rates.items():
        print(f"  Flink with {state} state: {rate:,.0f}/s; Rankdeck is {ours.rate / rate:.2f}x")
