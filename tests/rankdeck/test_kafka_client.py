import pytest

from loadtest.installation import free_port
from rankdeck.errors import StoreDown
from rankdeck.kafka import client


def test_an_admin_client_that_stays_unanswered_is_replaced(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 0.1)
    kafka = client.Kafka(f"127.0.0.1:{free_port()}")
    first = kafka.admin

    def admin_after_failing(stuck_seconds):
        monkeypatch.setattr(client, "STUCK_SECONDS", stuck_seconds)
        with pytest.raises(StoreDown):
            kafka.topics(["any"])
        return kafka.admin

    assert admin_after_failing(0) is first and admin_after_failing(600) is first
    assert admin_after_failing(0) is not first
