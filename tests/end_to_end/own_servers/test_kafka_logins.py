import base64
import json
import logging
import time

import pytest
from werkzeug import Response
from werkzeug.serving import make_server

from loadtest.installation import free_port
from rankdeck.runtime.lifecycle import in_background
from tests.end_to_end.own_servers.secured import SecuredStack, append
from tests.workers.consumer.test_kafka_outages import all_is_well, problem
from workers.consumer import membership, worker

VIEW = b'{"type":"view","productId":1}'


class OAuthStack(SecuredStack):
    """Its broker takes unsigned tokens."""

    def _secure_kafka(self, server):
        super()._secure_kafka(server)
        module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
        append(
            server.root / "server.properties",
            "sasl.enabled.mechanisms=OAUTHBEARER",
            f'listener.name.sasl_ssl.oauthbearer.sasl.jaas.config={module} required unsecuredLoginStringClaim_sub="x";',
        )


def issue_token(environ, start_response):
    parts = {"alg": "none"}, {"sub": "shop", "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
    token = "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)
    return Response(json.dumps({"access_token": token}), mimetype="application/json")(environ, start_response)


@pytest.fixture
def oauth(tmp_path):
    """A broker, and the properties with which the user `shop` logs in to it."""
    brokers, issuer = OAuthStack(tmp_path / "oauth"), make_server("127.0.0.1", 0, issue_token, threaded=True)
    append(
        path := tmp_path / "oauth.properties",
        *("security.protocol=SASL_SSL", f"ssl.ca.location={brokers.files}/ca.pem", "sasl.mechanism=OAUTHBEARER"),
        *("sasl.oauthbearer.method=oidc", "sasl.oauthbearer.client.id=shop", "sasl.oauthbearer.client.secret=any"),
        f"sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:{issuer.server_port}/token",
    )
    brokers.up(["kafka"])
    in_background(issuer.serve_forever)
    yield brokers, str(path)
    issuer.shutdown()
    brokers.down(["kafka"])


def test_a_user_with_an_oidc_token_is_told_which_right_it_lacks(oauth, new_shop, monkeypatch, caplog):
    monkeypatch.setattr(worker, "SETBACK_SECONDS", 1)
    monkeypatch.setattr(membership, "RETRY_SECONDS", 1)
    caplog.set_level(logging.INFO, "rankdeck")
    brokers, properties = oauth
    shop = new_shop(kafka_servers=brokers.url("kafka"))
    shop.send([VIEW] * 3)
    shop.send([VIEW], shop.settings.http_topic)
    brokers.allow("TOPIC", shop.topic, "DESCRIBE")
    brokers.allow("TOPIC", shop.settings.http_topic, "READ")
    shop.configure(kafka_servers=f"127.0.0.1:{brokers.kafka_port}", kafka_config=properties)

    assert "Allow Rankdeck's user Read" in problem(shop.serve(), "worker-blocked", "Group authorization failed")
    brokers.allow("GROUP", shop.name, "READ")
    shop.counts(applied=1)
    assert shop.topic in problem(shop, "worker-blocked", "Topic authorization failed")
    brokers.allow("TOPIC", shop.topic, "READ")
    shop.counts(applied=4)
    all_is_well(shop)
    assert caplog.text.count("Group authorization failed") == 1


@pytest.mark.parametrize(
    ("properties", "said"),
    [
        ("sasl.mechanism=GSSAPI", "Kerberos (GSSAPI) is not supported."),
        ("sasl.username=shop", "what sasl.mechanism means when it is left out"),
        ("sasl.mechanism=AWS_MSK_IAM", "MSK's IAM authentication is not supported"),
        ("sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;", "MSK's IAM authentication is not"),
        ("sasl.mechanism=OAUTHBEARER", "without sasl.oauthbearer.method=oidc"),
    ],
)
def test_the_doctor_names_a_login_that_is_not_supported(examine, tmp_path, properties, said):
    path = tmp_path / "kafka.properties"
    path.write_text(f"security.protocol=SASL_SSL\n{properties}\n")
    report = examine(
        kafka_servers=f"127.0.0.1:{free_port()}",
        kafka_config=str(path),
        mysql_url=f"mysql://nobody@127.0.0.1:{free_port()}/none",
    )
    assert said in report.at("problem", "kafka") and "SCRAM-SHA-512" in report.at("problem", "kafka")
