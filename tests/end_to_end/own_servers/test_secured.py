"""Against servers with TLS, passwords and narrow rights. MySQL also keeps a binary log."""

import json
from pathlib import Path
from urllib.parse import quote

import psutil
import pymysql
import pytest

from loadtest.installation import CHECKOUT, ROLES, eventually
from loadtest.recount import DEFAULT_WEIGHTS
from loadtest.workload import Workload
from rankdeck.boards.server import BoardServer
from rankdeck.doctor.mysql import RIGHTS
from rankdeck.doctor.redis import acl_rules
from rankdeck.errors import StoreDown
from rankdeck.kafka.client import Kafka
from rankdeck.ledger.mysql.address import connect, connection_arguments
from tests.end_to_end.own_servers.secured import MECHANISMS, PIECES, WRONG_PASSWORD, SecuredStack
from tests.shop import Shop

MANUAL = CHECKOUT / "docs/guides/own-servers.md"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    servers = SecuredStack(tmp_path_factory.mktemp("secured"))
    servers.up()
    try:
        servers.add_kafka_user()
        yield servers
    finally:
        servers.down()


@pytest.fixture
def shop(servers, tmp_path):
    with Shop(servers, tmp_path) as shop:
        yield servers.admit(shop)
        del shop.values["kafka_config"]  # the shop is cleared away through the plain port


def assert_keeps_secrets(shop, *outputs):
    """Looks in the logs, the process list and /status too."""
    family = [psutil.Process(process.pid) for process in shop.processes]
    family += [child for process in family for child in process.children(recursive=True)]
    logs = [(shop.folder / f"{role}.log").read_text() for role in ROLES]
    shown = "\n".join([*outputs, *logs, json.dumps(shop.status()), *(" ".join(p.cmdline()) for p in family)])
    tokens = [value for name, value in shop.values.items() if name.endswith("_token")]
    assert [secret for secret in (*PIECES, "비밀", quote("비밀"), *tokens) if secret in shown] == []


def tls_version(url):
    with connect(**connection_arguments(url)) as connection, connection.cursor() as cursor:
        cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_version'")
        return cursor.fetchone()[1]


def test_everything_works_with_the_documented_rights_and_shows_no_secret(servers, shop):
    for role in ROLES:
        shop.start(role)
    *streamed, posted = acts = Workload(1, 30).acts(300, shop.now)
    shop.emit(streamed)
    eventually(lambda: shop.api.call("POST", "/api/v1/events", json.loads(posted.message())))
    shop.api.call("PUT", "/admin/v1/formulas/default", DEFAULT_WEIGHTS)
    shop.agrees_with(acts, 60)
    shop.catalogue({"productId": "1", "productName": "Lamp", "hidden": True})
    for kind in ("rebuild", "aggregate", "drift-check", "purge"):
        shop.job(kind)
    shop.agrees_with([act for act in acts if act.product != "1"])

    doctor = shop.run("doctor")
    assert doctor.returncode == 0 and "Problems: 0. Warnings: 0." in doctor.stdout, doctor.stdout
    assert doctor.stdout.count("with TLS") == 2
    assert shop.status()["stores"] == {"mysql": "up", "redis": "up", "kafka": "up"}
    assert servers.redis.acl_log() == []
    assert_keeps_secrets(shop, doctor.stdout, doctor.stderr)


def test_wrong_passwords_are_named_as_such_and_never_shown(servers, shop):
    shop.configure(**servers.settings(shop, WRONG_PASSWORD))
    for role in ROLES:
        shop.start(role)
    doctor, migrate = shop.run("doctor"), shop.run("migrate")
    refusals = ("Access denied for user", "invalid username-password pair", "invalid credentials")
    assert doctor.returncode == 1 and all(refusal in doctor.stdout for refusal in refusals), doctor.stdout
    assert migrate.returncode == 2 and "Access denied for user" in migrate.stderr
    assert shop.status()["stores"] == {"mysql": "down", "redis": "down", "kafka": "down"}
    assert all(process.poll() is None for process in shop.processes)
    assert_keeps_secrets(shop, doctor.stdout, doctor.stderr, migrate.stdout, migrate.stderr)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_each_sasl_mechanism_carries_events(servers, shop, mechanism):
    kafka = Kafka(shop.settings.kafka_servers, Path(servers.kafka_config(shop, mechanism=mechanism)))
    topic = shop.settings.http_topic
    eventually(lambda: kafka.create_topics([topic]))
    kafka.send(topic, [b"{}"])
    assert sum(extent.end for extent in eventually(lambda: kafka.extents([topic])).values()) == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"password": WRONG_PASSWORD, "mechanism": "PLAIN"}, "Invalid username or password"),
        ({"ca": "other-ca.pem"}, "certificate verify failed"),
    ],
)
def test_kafkas_refusal_is_reported_instead_of_a_timeout(servers, shop, change, said):
    kafka = Kafka(shop.settings.kafka_servers, Path(servers.kafka_config(shop, **change)))

    def refusal():
        with pytest.raises(StoreDown, match=said) as raised:
            kafka.topics([shop.topic])
        return str(raised.value)

    assert "Zq7" not in eventually(refusal, 10)


def test_each_ssl_mode_verifies_as_much_as_it_says(servers, shop, examine):
    servers.sql(f"CREATE DATABASE {shop.name}")
    for mode in ("PREFERRED", "required"):
        assert tls_version(servers.mysql_url(shop, mode=mode, ca=None))
    assert tls_version(servers.mysql_url(shop, host="localhost", mode="VERIFY_CA"))
    assert not tls_version(servers.url("mysql"))

    refusals = {
        "Hostname mismatch": servers.mysql_url(shop, host="localhost"),
        "certificate verify failed": servers.mysql_url(shop, mode=None, ca=servers.files / "other-ca.pem"),
        "CERTIFICATE_VERIFY_FAILED": servers.mysql_url(shop, ca=None),
        "ssl-cert and ssl-key": servers.mysql_url(shop, cert=None, key=None),
    }
    for said, url in refusals.items():
        assert said in examine(mysql_url=url).at("problem", "mysql")


def test_beyond_loopback_the_certificate_and_its_host_are_verified_by_default(servers, shop, monkeypatch):
    servers.sql(f"CREATE DATABASE {shop.name}")
    with monkeypatch.context() as far_away:
        far_away.setattr("rankdeck.ledger.mysql.address.LOOPBACK", ())
        assert tls_version(servers.mysql_url(shop, mode=None))
        for changes in ({"ca": None}, {"host": "localhost"}):
            with pytest.raises(pymysql.OperationalError, match=r"certificate verify failed.*ssl-ca.*ssl-mode"):
                tls_version(servers.mysql_url(shop, mode=None, **changes))


def test_redis_certificate_is_verified(servers, shop):
    for url in (servers.redis_url(shop, ca="other-ca.pem"), servers.redis_url(shop, host="localhost")):
        with pytest.raises(StoreDown, match="certificate verify failed"):
            BoardServer(url, shop.name).foreign_key(shop.name)


def test_doctor_names_each_missing_right(servers, shop, examine):
    servers.sql(f"REVOKE DELETE, CREATE ON {shop.name}.* FROM {shop.name}")
    servers.redis.execute_command("ACL SETUSER", shop.name, "-rename", "-zadd")
    servers.allow("TOPIC", "visible", "DESCRIBE", "CREATE")
    eventually(lambda: shop.stores.kafka.create_topics(["visible"]))
    report = examine(**shop.values | {"topics": "visible,secret", "group": "others"})
    assert report.status == 1
    assert f"GRANT DELETE, CREATE ON `{shop.name}`.* TO '{shop.name}'@'%';" in report.at("problem", "mysql")
    assert "may not run rename, zadd on" in report.at("problem", "redis")
    for right in ("Read on topic visible", "Read on topic secret", "Write on topic others-events", "Read on group"):
        assert right in report.at("problem", "kafka")


def test_doctor_warns_of_lax_commits_and_eviction_and_refuses_a_read_only_server(servers, shop, examine):
    servers.sql("SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 2, GLOBAL read_only = ON")
    servers.redis.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    try:
        report = examine(**shop.values)
    finally:
        servers.sql("SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL read_only = OFF")
        servers.redis.config_set("maxmemory", "0", "maxmemory-policy", "noeviction")
    for remedy in ("sync_binlog=1", "innodb_flush_log_at_trx_commit=1", "maxmemory-policy noeviction"):
        assert remedy in report.at("warning")
    assert report.at("problem") == "the server is read-only -> Point RANKDECK_MYSQL_URL at the primary."


def test_the_manual_lists_the_rights_that_are_tested():
    manual = " ".join(MANUAL.read_text().split())
    assert f"GRANT {', '.join(RIGHTS)} ON" in manual
    assert " ".join(acl_rules("ranking")) in manual
