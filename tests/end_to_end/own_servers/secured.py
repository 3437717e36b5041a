"""Servers as a careful shop runs them: TLS, passwords, and users with only the documented rights."""

import json
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import quote, urlencode

import redis
from confluent_kafka import admin as kafka
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from loadtest.installation import free_port
from rankdeck.doctor.mysql import RIGHTS
from rankdeck.doctor.redis import acl_rules
from rankdeck.kafka.client import Kafka
from rankdeck.ledger.mysql.address import connect, connection_arguments
from rankdeck.stack import Stack

# Each piece is searched for on its own, since a parser that splits a password could show just one.
PIECES = ("Zq7first", "Zq7second", "Zq7third", "Zq7fourth", "Zq7fifth", "Zq7sixth", "Zq7seventh")
PASSWORD = "{}@{}:{}/{}#{}%41 {}?=,é비밀{}".format(*PIECES)
WRONG_PASSWORD = PASSWORD + "x"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def write_certificate(folder, name, issuer=None):
    """Writes NAME.pem, NAME.key and NAME.both: a CA, or with an issuer a certificate for 127.0.0.1."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signing_key = issuer or (subject, key)
    usage = x509.KeyUsage(True, False, False, False, False, not issuer, False, False, False)
    certificate = (
        x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), critical=False)
        .sign(signing_key, hashes.SHA256())
    ).public_bytes(serialization.Encoding.PEM)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    for suffix, content in {"pem": certificate, "key": private, "both": private + certificate}.items():
        (folder / f"{name}.{suffix}").write_bytes(content)
    return subject, key


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


class SecuredStack(Stack):
    """A secured server. `url` connects as the administrator, and `admit` creates a user who must connect securely."""

    def __init__(self, home):
        super().__init__(home)
        self.files = self.home / "certificates"
        self.files.mkdir(parents=True)
        authority = write_certificate(self.files, "ca")
        write_certificate(self.files, "server", authority)
        write_certificate(self.files, "client", authority)
        write_certificate(self.files, "other-ca")
        self.redis_port, self.kafka_port = free_port(), free_port()

    def _server(self, name):
        server = super()._server(name)
        prepare = server.prepare

        def prepare_and_secure():
            prepare()
            getattr(self, f"_secure_{name}")(server)

        server.prepare = prepare_and_secure
        return server

    def _secure_mysql(self, server):
        append(
            server.root / "my.cnf",
            *(f"ssl_ca={self.files}/ca.pem", f"ssl_cert={self.files}/server.pem", f"ssl_key={self.files}/server.key"),
            *("log_bin=binlog", "innodb_buffer_pool_size=64M", "innodb_redo_log_capacity=16M"),
        )

    def _secure_redis(self, server):
        append(
            server.root / "redis.conf",
            f"tls-port {self.redis_port}",
            f"tls-ca-cert-file {self.files}/ca.pem",
            f"tls-cert-file {self.files}/server.pem",
            f"tls-key-file {self.files}/server.key",
        )

    def _secure_kafka(self, server):
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        plain = f"org.apache.kafka.common.security.plain.PlainLoginModule required user_shop={json.dumps(PASSWORD)};"
        append(
            server.root / "server.properties",
            f"listeners=PLAINTEXT://{server.url},CONTROLLER://127.0.0.1:{server.ports[1]},"
            f"SASL_SSL://127.0.0.1:{self.kafka_port}",
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={self.files}/server.both",
            f"sasl.enabled.mechanisms={','.join(MECHANISMS)}",
            f"listener.name.sasl_ssl.plain.sasl.jaas.config={plain}",
            f"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={scram}",
            f"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={scram}",
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users=User:ANONYMOUS",
        )

    def sql(self, statement, *values):
        with connect(**connection_arguments(self.url("mysql"))) as connection, connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            return cursor.fetchall()

    @property
    def redis(self):
        return redis.Redis.from_url(self.url("redis"), decode_responses=True)

    def add_kafka_user(self):
        cluster = Kafka(self.url("kafka"))
        for mechanism in (kafka.ScramMechanism.SCRAM_SHA_256, kafka.ScramMechanism.SCRAM_SHA_512):
            user = kafka.UserScramCredentialUpsertion(
                "shop", kafka.ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
            )
            cluster.admin.alter_user_scram_credentials([user])["shop"].result()

    def allow(self, kind, name, *operations):
        cluster = Kafka(self.url("kafka"))
        resource = (kafka.ResourceType[kind], name, kafka.ResourcePatternType.LITERAL)
        bindings = [
            kafka.AclBinding(*resource, "User:shop", "*", kafka.AclOperation[operation], kafka.AclPermissionType.ALLOW)
            for operation in operations
        ]
        for future in cluster.admin.create_acls(bindings).values():
            future.result()

    def admit(self, shop):
        """Creates the shop's own topic and Rankdeck's users, and points the shop's settings at them."""
        name = shop.name
        self.sql(f"CREATE USER {name} IDENTIFIED BY %s REQUIRE X509", PASSWORD)
        self.sql(f"GRANT {', '.join(RIGHTS)} ON {name}.* TO {name}")
        self.redis.execute_command("ACL SETUSER", name, "on", f">{PASSWORD}", *acl_rules(name))
        self.allow("TOPIC", shop.topic, "READ")
        self.allow("TOPIC", shop.settings.http_topic, "READ", "WRITE", "CREATE")
        self.allow("GROUP", name, "READ")
        shop.stores.kafka.create_topics([shop.topic])
        shop.send([])  # the shop's own producer stays the administrator's
        shop.configure(**self.settings(shop))
        return shop

    def mysql_url(self, shop, password=PASSWORD, host="127.0.0.1", **changes):
        files = {"ca": "ca.pem", "cert": "client.pem", "key": "client.key"}
        parameters = {"mode": "VERIFY_IDENTITY"} | {name: self.files / file for name, file in files.items()} | changes
        query = urlencode({f"ssl-{name}": value for name, value in parameters.items() if value})
        port = self._server("mysql").ports[0]
        return f"mysql://{shop.name}:{quote(password, safe='')}@{host}:{port}/{shop.name}?{query}"

    def redis_url(self, shop, password=PASSWORD, host="127.0.0.1", ca="ca.pem"):
        files = {"ssl_ca_certs": ca, "ssl_certfile": "client.pem", "ssl_keyfile": "client.key"}
        query = urlencode({name: self.files / file for name, file in files.items()})
        return f"rediss://{shop.name}:{quote(password, safe='')}@{host}:{self.redis_port}/1?{query}"

    def kafka_config(self, shop, password=PASSWORD, mechanism="SCRAM-SHA-512", ca="ca.pem"):
        path = shop.folder / "kafka.properties"
        lines = ["security.protocol=SASL_SSL", f"ssl.ca.location={self.files / ca}", f"sasl.mechanism={mechanism}"]
        path.write_text("\n".join([*lines, "sasl.username=shop", f"sasl.password={password}"]), encoding="utf-8")
        return str(path)

    def settings(self, shop, password=PASSWORD):
        return {
            "mysql_url": self.mysql_url(shop, password),
            "redis_url": self.redis_url(shop, password),
            "kafka_servers": f"127.0.0.1:{self.kafka_port}",
            "kafka_config": self.kafka_config(shop, password),
        }
