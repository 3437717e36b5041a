"""Checks of Kafka and its topics."""

from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, ResourceType

from rankdeck.doctor import messages
from rankdeck.doctor.findings import Findings, ok, problem, warning
from rankdeck.errors import StoreDown
from rankdeck.kafka.client import MAX_RECORD_BYTES, NO_TOPIC_ID, TIMEOUT, Kafka
from rankdeck.kafka.login import SUPPORTED
from rankdeck.stores import Stores

DAY_MS = 86_400_000


def check(stores: Stores) -> Findings:
    kafka, settings = stores.kafka, stores.settings
    with suppress(StoreDown):  # a first login can outlast one request
        kafka.brokers()
    try:
        brokers = len(kafka.brokers())
        yield ok(f"connected to {stores.address('kafka')}, with {brokers} broker{'s' * (brokers != 1)} up")
        readable = []
        for name in settings.all_topics:
            findings = list(_topic(kafka, name, name == settings.http_topic, brokers))
            yield from findings
            if findings[0].level == "ok" and not any(finding.level == "problem" for finding in findings):
                readable.append(name)
        yield from _group(kafka, settings.group)
        yield from messages.check(stores, readable)
    except (StoreDown, KafkaException) as error:
        reason = str(error) if isinstance(error, StoreDown) else error.args[0].str()
        yield problem(reason, _remedy(reason))


def _remedy(reason: str) -> str:
    if "OAUTHBEARER" in reason or "OIDC" in reason:
        return "Check the sasl.oauthbearer properties in the file that RANKDECK_KAFKA_CONFIG names."
    if "supported mechanisms" in reason:
        return f"Set sasl.mechanism to one that the brokers offer. {SUPPORTED}, but neither Kerberos nor MSK's IAM."
    if "SASL" in reason:
        return "Check sasl.username, sasl.password and sasl.mechanism in the file that RANKDECK_KAFKA_CONFIG names."
    if "SSL" in reason:
        return "Check security.protocol and ssl.ca.location, and that the certificates name the brokers' hosts."
    return (
        "Check RANKDECK_KAFKA_SERVERS, that the brokers are running, and that this machine reaches their"
        " advertised.listeners. A port with TLS or SASL needs security.protocol in RANKDECK_KAFKA_CONFIG."
    )


def _topic(kafka: Kafka, name: str, own: bool, brokers: int) -> Findings:
    """Checks a topic. The first finding is `ok` if the topic exists."""
    needed = [AclOperation.READ, AclOperation.WRITE] if own else [AclOperation.READ]
    grant = f"Allow Rankdeck's user {' and '.join(right.name.title() for right in needed)} on topic {name}."
    asked = kafka.admin.describe_topics(
        TopicCollection([name]), include_authorized_operations=True, request_timeout=TIMEOUT
    )
    try:
        topic = asked[name].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            yield problem(f"the user may not see topic {name}", grant)
        elif error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            yield warning(f"topic {name} does not exist", "Run `rankdeck migrate`." if own else _rename(kafka, name))
        else:
            raise
        return
    copies = min(len(partition.replicas) for partition in topic.partitions)
    yield ok(f"topic {name}: partitions {len(topic.partitions)}, replication {copies}")
    if missing_rights := _missing_rights(topic, needed):
        yield problem(f"the user lacks {missing_rights} on topic {name}", grant)
    if str(topic.topic_id) == NO_TOPIC_ID:
        yield warning(
            f"topic {name} has no id, so its re-creation would be taken for a log that lost its end",
            "Upgrade to Kafka 2.8 or later.",
        )
    if copies == 1 < brokers:
        yield warning(f"topic {name} stops with any one broker", "Add replicas with kafka-reassign-partitions.")
    if any(partition.leader is None or partition.leader.id < 0 for partition in topic.partitions):
        yield problem(f"topic {name} has partitions without a leader", "Start the brokers that are down.")
    elif any(len(partition.isr) < len(partition.replicas) for partition in topic.partitions):
        yield warning(f"topic {name} has replicas that are out of sync", "Start the brokers that are down.")
    yield from _configuration(name, own, kafka.configuration(ResourceType.TOPIC, name))


def _rename(kafka: Kafka, name: str) -> str:
    alike = get_close_matches(name, list(kafka.admin.list_topics(timeout=TIMEOUT).topics), 3)
    return "Create it, or correct RANKDECK_TOPICS." + (f" Kafka has {', '.join(alike)}." if alike else "")


def _missing_rights(described: Any, needed: list[AclOperation]) -> str:
    allowed = described.authorized_operations
    return "" if allowed is None else " and ".join(right.name.title() for right in needed if right not in allowed)


def _configuration(name: str, own: bool, config: dict[str, str]) -> Findings:
    if "compact" in config.get("cleanup.policy", ""):
        yield (problem if own else warning)(
            f"topic {name} is compacted, so it refuses events without a key and drops all but each key's last",
            "Set its cleanup.policy to delete.",
        )
    if 0 <= (retention := int(config.get("retention.ms", -1))) < DAY_MS:
        yield warning(
            f"topic {name} keeps messages for {retention / 3_600_000:.3g} h, so a longer outage loses events",
            "Raise its retention.ms beyond the age of your last MySQL backup.",
        )
    if config.get("unclean.leader.election.enable") == "true":
        yield warning(
            f"topic {name} allows unclean elections, which lose events that were not yet read",
            "Set its unclean.leader.election.enable=false.",
        )
    if own and int(config.get("max.message.bytes", MAX_RECORD_BYTES)) < MAX_RECORD_BYTES:
        yield warning(f"topic {name} may refuse the largest events", f"Set its max.message.bytes={MAX_RECORD_BYTES}.")


def _group(kafka: Kafka, group: str) -> Findings:
    asked = kafka.admin.describe_consumer_groups([group], include_authorized_operations=True, request_timeout=TIMEOUT)
    refusal = problem(f"the user may not join group {group}", f"Allow Rankdeck's user Read on group {group}.")
    try:
        described = asked[group].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            yield refusal
        return  # otherwise it has never been used
    if _missing_rights(described, [AclOperation.READ]):
        yield refusal
    else:
        yield ok(f"group {group}: members {len(described.members)}")
