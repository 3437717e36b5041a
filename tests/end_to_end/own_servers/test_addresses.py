"""Mistakes in a store's address, found without connecting."""

import re
import ssl

import pytest
from werkzeug import Response
from werkzeug.serving import make_server

from console.client import Client, Unreachable
from rankdeck.boards.server import BoardServer
from rankdeck.errors import RankdeckError
from rankdeck.kafka.client import Kafka, read_properties
from rankdeck.ledger.mysql.address import connection_arguments
from rankdeck.redis_url import parse_redis_url
from rankdeck.runtime.lifecycle import in_background
from rankdeck.settings import Settings
from tests.end_to_end.own_servers.secured import write_certificate

MYSQL = "mysql://shop:secret@db.invalid/rankdeck"


def test_tls_is_required_and_verified_except_on_loopback():
    remote = connection_arguments(MYSQL)
    assert (
        not remote["tls_optional"] and remote["ssl"].verify_mode == ssl.CERT_REQUIRED and remote["ssl"].check_hostname
    )
    assert connection_arguments(f"{MYSQL}?ssl-mode=preferred")["tls_optional"]
    assert connection_arguments("mysql://shop@127.0.0.1/rankdeck")["ssl_disabled"]
    assert not connection_arguments("mysql://shop@127.0.0.1/rankdeck?ssl-mode=REQUIRED")["tls_optional"]


def test_a_schemes_case_changes_nothing():
    urls = {
        "mysql_url": MYSQL,
        "redis_url": "rediss+sentinel://:Secret@cache.invalid/Boards",
        "api_url": "https://api.invalid/Rankdeck",
        "schema_registry_url": "https://ann:Secret@one.invalid,https://two.invalid",
    }
    shouted = {name: re.sub(r"[a-z+]+://", lambda scheme: scheme[0].upper(), url) for name, url in urls.items()}
    assert Settings(**shouted) == Settings(**urls)


@pytest.mark.parametrize("scheme", ["https", "HTTPS", "Https"])
def test_the_client_refuses_a_certificate_that_it_does_not_trust(tmp_path, scheme):
    write_certificate(tmp_path, "server", write_certificate(tmp_path, "ca"))
    files = str(tmp_path / "server.pem"), str(tmp_path / "server.key")
    server = make_server("127.0.0.1", 0, Response('{"meta": {}, "data": 1}'), ssl_context=files)
    in_background(server.serve_forever, 0.01)
    try:
        with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            Client(f"{scheme}://127.0.0.1:{server.port}", "token").get("/healthz")
    finally:
        server.shutdown()


def test_connections_share_one_tls_context():
    assert connection_arguments(MYSQL)["ssl"] is connection_arguments(MYSQL + "_other")["ssl"]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("useSSL=true", "unknown parameter 'useSSL'"),
        ("ssl-mode=on", "ssl-mode must be one of DISABLED, PREFERRED"),
        ("ssl-mode=", "ssl-mode must be one of"),
        ("ssl-mode=REQUIRED&ssl-ca=ca.pem", "would not use ssl-ca"),
        ("ssl-ca=absent.pem", "ssl-ca must be a PEM file"),
        ("ssl-cert=absent.pem", "ssl-cert and ssl-key must be"),
        ("ssl-key=client.key", "ssl-key needs ssl-cert"),
    ],
)
def test_a_wrong_mysql_parameter_is_refused_by_name(query, said):
    with pytest.raises(RankdeckError, match=f"RANKDECK_MYSQL_URL: .*{said}"):
        connection_arguments(f"{MYSQL}?{query}")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("rediss://127.0.0.1/0?ssl_ca=ca.pem", "ssl_ca"),
        ("rediss://127.0.0.1/0?ssl_ca_certs=absent.pem", "ssl_ca_certs: there is no"),
        ("redis://127.0.0.1/0?ssl_cert_reqs=none", "need rediss://"),
        ("redis://127.0.0.1/rankdeck", "the database must be a number"),
        ("redis://a.invalid,b.invalid", "several hosts need"),
        ("redis://127.0.0.1/0?sentinel_password=x", "sentinel_password"),
        ("redis+sentinel://127.0.0.1", "the sentinels' name for the primary"),
        ("redis+sentinel://127.0.0.1,/boards", "must look like redis.sentinel://"),
        ("redis+sentinel://127.0.0.1/boards/one", "the database must be a number"),
        ("redis+cluster://127.0.0.1:1,127.0.0.1:port", "must look like redis.cluster://"),
        ("redis+cluster://127.0.0.1/1", "only database 0"),
    ],
)
def test_a_wrong_redis_parameter_is_refused_by_name(url, said):
    with pytest.raises(RankdeckError, match=f"RANKDECK_REDIS_URL: .*{said}"):
        BoardServer(url, "ranking")


def test_a_redis_url_may_list_nodes_with_and_without_ports():
    url = parse_redis_url("rediss+sentinel://shop:a,b@[::1]:1,b.invalid/my%20boards/2?ssl_cert_reqs=none")
    assert (url.nodes, url.service) == ([("::1", 1), ("b.invalid", 26379)], "my boards")
    assert url.plain == "rediss://shop:a,b@[::1]:1/2?ssl_cert_reqs=none"


def test_only_a_cluster_puts_the_prefix_in_braces():
    for url in ("redis://127.0.0.1", "redis+sentinel://127.0.0.1/boards"):
        assert BoardServer(url, "ranking").publisher == "ranking:publisher"
    for prefix, used in {"ranking": "{ranking}", "shop:{ranking}": "shop:{ranking}"}.items():
        assert BoardServer("redis+cluster://127.0.0.1", prefix).publisher == f"{used}:publisher"
    with pytest.raises(RankdeckError, match="RANKDECK_REDIS_PREFIX"):
        BoardServer("redis+cluster://127.0.0.1", "a{}")


@pytest.mark.parametrize(
    "password", ["Zq7a@Zq7b/Zq7c", "Zq7a@Zq7b/Zq7c?Zq7d", "12/Zq7a?Zq7b", "Zq7a#Zq7b", "Zq7a/Zq7b"]
)
def test_a_password_that_lacks_its_percent_encoding_is_refused_and_not_shown(examine, password):
    redis_urls = ("redis://shop:{}@127.0.0.1/0", "redis+sentinel://:{}@127.0.0.1/name", "redis+cluster://:{}@127.0.0.1")
    for name, url in [("mysql_url", "mysql://shop:{}@127.0.0.1/db"), *(("redis_url", url) for url in redis_urls)]:
        report = examine(**{name: url.format(password)})
        assert f"RANKDECK_{name.upper()}: " in report.at("problem")
        assert "zq7" not in report.text.lower()


def test_properties_are_read_as_an_editor_saves_them(tmp_path):
    path = tmp_path / "kafka.properties"
    path.write_bytes("\ufeff# ours\r\n\r\nsasl.password = a=b #c é\r\n".encode())
    assert read_properties(path) == {"sasl.password": "a=b #c é"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"sasl.password: Zq7a=Zq7b", "line 1 is not name=value"),
        (b"sasl.password=Zq7\xe9", "not in UTF-8"),
        (b"sasl.pasword=Zq7", "sasl.pasword"),
        (b'sasl.jaas.config=Module required password="Zq7";', "JAAS"),
    ],
)
def test_a_wrong_kafka_property_is_refused_and_its_value_not_shown(tmp_path, content, said):
    path = tmp_path / "kafka.properties"
    path.write_bytes(content)
    with pytest.raises(RankdeckError, match=f"RANKDECK_KAFKA_CONFIG: .*{said}") as refusal:
        Kafka("", path).brokers()
    assert "Zq7" not in str(refusal.value)
