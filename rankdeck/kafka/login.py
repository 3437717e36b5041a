"""Detects unsupported Kafka authentication, on which librdkafka would hang or give an obscure error."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from confluent_kafka import KafkaException, Producer

SUPPORTED = "Rankdeck logs in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER with OIDC, or a client certificate"
JAVA_ONLY = ("sasl.jaas.config", "sasl.client.callback.handler.class")


@cache
def _has_kerberos() -> bool:
    """Returns whether librdkafka has Kerberos. The published wheels lack it, but a system build may have it."""
    try:
        Producer({"builtin.features": "sasl_gssapi", "log_level": 0})
    except KafkaException:
        return False
    return True


def unsupported_login(properties: Mapping[str, Any]) -> str | None:
    """Returns why these properties' authentication is unsupported, or None. The reason quotes no value."""
    if not properties.get("security.protocol", "").upper().startswith("SASL"):
        return None
    mechanism = properties.get("sasl.mechanism") or properties.get("sasl.mechanisms")
    if mechanism == "AWS_MSK_IAM" or any("amazon.msk" in properties.get(name, "") for name in JAVA_ONLY):
        return f"MSK's IAM authentication is not supported. {SUPPORTED}"
    if mechanism in (None, "GSSAPI") and not _has_kerberos():
        default = "" if mechanism else ", and it is what sasl.mechanism means when it is left out"
        return f"Kerberos (GSSAPI) is not supported{default}. {SUPPORTED}"
    has_tokens = (
        properties.get("sasl.oauthbearer.method", "").lower() == "oidc"
        or properties.get("enable.sasl.oauthbearer.unsecure.jwt", "").lower() in ("true", "t", "1")
        or "plugin.library.paths" in properties
    )
    if mechanism == "OAUTHBEARER" and not has_tokens:
        return f"OAUTHBEARER without sasl.oauthbearer.method=oidc, as for MSK's IAM, is not supported. {SUPPORTED}"
    return None
