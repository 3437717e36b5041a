"""The core tables of schema.sql, which explains them. A feature's own tables are declared beside its queries.

Models are unbound: queries run with `.execute(ledger)`.
"""

from typing import Any

from peewee import (
    BigAutoField,
    BigIntegerField,
    BlobField,
    BooleanField,
    CharField,
    CompositeKey,
    DateField,
    DateTimeField,
    DecimalField,
    DoubleField,
    IntegerField,
    Model,
    TextField,
)

from rankdeck.ledger.mysql.fields import InstantField, JsonField, ProductIdField
from rankdeck.rules.counting.counts import COUNTS


class Table(Model):
    class Meta:
        legacy_table_names = False


class Outcomes(Table):
    applied = BigIntegerField()
    duplicate = BigIntegerField()
    ignored = BigIntegerField()
    rejected = BigIntegerField()


class Head(Outcomes):
    id = IntegerField(primary_key=True)
    schema_version = IntegerField()
    timezone = CharField(null=True)
    schema_1_stop = BigIntegerField(column_name="position")  # declared first, so that `position` means the next field
    position: Any = BigIntegerField(column_name="journal_position")
    unpriced = BigIntegerField()
    remembered = BigIntegerField()
    recent_duplicates: Any = JsonField(null=True)
    upgrading: Any = JsonField(null=True)
    journal_bytes: Any = BigIntegerField()
    letters: Any = BigIntegerField()
    letter_bytes: Any = BigIntegerField()
    dropped_letters: Any = BigIntegerField()
    old_letters: Any = BigIntegerField()
    last_old_letter: Any = BigIntegerField()
    last_old_audit: Any = BigIntegerField()
    expired_to: Any = BigIntegerField()
    id_changes: Any = BigIntegerField()
    orders_expired_to: Any = BigIntegerField()
    blocks_stamp: Any = BigIntegerField()
    shop: Any = JsonField(null=True)
    parents_stamp: Any = BigIntegerField()
    catalogue_synced: Any = BooleanField()
    upgraded_at: Any = BigIntegerField()
    results_from: Any = BigIntegerField()

    class Meta:
        table_name = "rankdeck_ledger"


class Journal(Table):
    position = BigIntegerField(primary_key=True)
    nonce = BigIntegerField()
    written_at: Any = InstantField()
    count_rows = IntegerField()
    body = BlobField()
    bytes_to = BigIntegerField()


class EventBatch(Table):
    id = BigAutoField()
    position = BigIntegerField()
    applied_at: Any = InstantField()
    import_id = BigIntegerField(null=True)
    event_count = IntegerField()
    first_at = BigIntegerField()
    last_at = BigIntegerField()
    events = BlobField()
    line_count = IntegerField()
    first_order = BigIntegerField(null=True)
    last_order = BigIntegerField(null=True)


class IdRun(Table):
    id = BigIntegerField(primary_key=True)
    lifetime = IntegerField()
    first_position = BigIntegerField()
    last_position = BigIntegerField()
    pages = IntegerField()
    key_count = BigIntegerField()
    state = CharField()
    forgotten = BigIntegerField()
    merges_into = BigIntegerField(null=True)
    pages_built = IntegerField()
    forgotten_to = BigIntegerField()
    format = IntegerField()
    first_day = IntegerField()
    last_day = IntegerField()


class IdPage(Table):
    run_id = BigIntegerField()
    page = IntegerField()
    entries = BlobField()

    class Meta:
        primary_key = CompositeKey("run_id", "page")


class IdFilter(Table):
    run_id = BigIntegerField()
    first_page = IntegerField()
    words = BlobField()

    class Meta:
        primary_key = CompositeKey("run_id", "first_page")


class IdForgotten(Table):
    id = BigAutoField()
    lifetime = IntegerField()
    position = BigIntegerField()
    key_count = IntegerField()
    forgotten_keys = BlobField()


class TopicExpiry(Table):
    topic = CharField()
    lifetime = IntegerField()
    until_at = BigIntegerField()

    class Meta:
        primary_key = CompositeKey("topic", "lifetime")


class VoidedBatch(Table):
    id = BigAutoField()
    job_id = BigIntegerField()
    voided_at: Any = InstantField()
    import_id = BigIntegerField(null=True)
    events = BlobField()
    promoted: Any = BlobField(null=True)


class ExpiredSales(Table):
    id = BigAutoField()
    applied_at: Any = InstantField()
    last_at = BigIntegerField()
    events = BlobField()


class WithdrawnSale(Table):
    order_key = BlobField()
    sold_at = BigIntegerField()

    class Meta:
        primary_key = CompositeKey("order_key", "sold_at")


class BlockedUser(Table):
    user_key = BlobField(primary_key=True)
    user_id: Any = TextField()
    blocked_at: Any = InstantField()
    blocked_by: Any = CharField()


class ErasedUser(Table):
    user_hash = BlobField(primary_key=True)
    hash_key = BlobField()
    stand_in = CharField()
    until_at = BigIntegerField()
    blocked = BooleanField()


class DayTraffic(Table):
    metric_date = DateField(primary_key=True)
    events = BigIntegerField()
    anonymous_events = BigIntegerField()
    views = BigIntegerField()
    anonymous_views = BigIntegerField()


class BusyVisit(Table):
    metric_date = DateField()
    product_id = ProductIdField()
    person = BlobField()
    user_id = TextField(null=True)
    events = BigIntegerField()

    class Meta:
        primary_key = CompositeKey("metric_date", "product_id", "person")


class SalePrice(Table):
    metric_date = DateField()
    product_id = ProductIdField()
    unit_price = BigIntegerField()
    line_count = BigIntegerField()
    user_id = TextField(null=True)

    class Meta:
        primary_key = CompositeKey("metric_date", "product_id", "unit_price")


class MetricFold(Table):
    id = IntegerField(primary_key=True)
    position = BigIntegerField()


_COUNT_FIELDS = {count.column: BigIntegerField() if count.scale == 1 else DecimalField() for count in COUNTS}
Metrics: Any = type("Metrics", (Table,), {"__module__": __name__, **_COUNT_FIELDS})


class ProductMetricHourly(Metrics):
    metric_hour = DateTimeField()
    product_id: Any = ProductIdField()

    class Meta:
        primary_key = CompositeKey("metric_hour", "product_id")


class ProductMetricsDaily(Metrics):
    metric_date = DateField()
    product_id: Any = ProductIdField()

    class Meta:
        primary_key = CompositeKey("metric_date", "product_id")


class CountedDay(Table):
    metric_date = DateField(primary_key=True)
    position = BigIntegerField()


class PackedDay(Table):
    metric_date = DateField(primary_key=True)
    body = BlobField()


class KafkaOffset(Table):
    topic = CharField()
    partition_id = IntegerField()
    topic_id = CharField()
    next_offset = BigIntegerField()
    deleted_unread = BigIntegerField()
    moved_at: Any = InstantField()
    origin = CharField(null=True)
    landmarks: Any = JsonField(null=True)
    lost_counted = BigIntegerField()
    cut_offset = BigIntegerField(null=True)
    cut_at: Any = InstantField(null=True)

    class Meta:
        primary_key = CompositeKey("topic", "partition_id")


class DeadLetter(Table):
    id = BigAutoField()
    cause = CharField()
    reason = TextField()
    payload = BlobField()
    topic = CharField()
    topic_id = CharField()
    partition_id = IntegerField()
    kafka_offset = BigIntegerField()
    record_time = BigIntegerField()
    rejected_at: Any = InstantField()
    headers: Any = JsonField(null=True)


class ImportRun(Outcomes):
    id = BigAutoField()
    files: Any = JsonField()
    started_at: Any = InstantField()
    finished_at: Any = InstantField(null=True)
    unpriced = BigIntegerField()
    kind = CharField()
    sync_stands: Any = BooleanField(null=True)


class CatalogueProduct(Table):
    product_id: Any = ProductIdField(primary_key=True)
    name = CharField(null=True)
    brand = CharField(null=True)
    category = CharField(null=True)
    price = DecimalField(null=True)
    active = BooleanField()
    hidden = BooleanField()
    parent_id = BlobField(null=True)
    categories: Any = JsonField(null=True)
    released_at = DateField(null=True)
    attributes: Any = JsonField(null=True)
    image_url = CharField(null=True)
    url = CharField(null=True)
    in_stock = BooleanField(null=True)
    compare_at_price = DecimalField(null=True)
    own_values: Any = JsonField(null=True)
    renamed = BooleanField()


class CatalogueChange(Table):
    id = BigAutoField()
    import_id = BigIntegerField()
    voided_by = BigIntegerField(null=True)
    body = BlobField()


class ProductAlias(Table):
    stable_id: Any = ProductIdField()
    product_id: Any = ProductIdField()
    seen_at = BigIntegerField()

    class Meta:
        primary_key = CompositeKey("stable_id", "product_id")


class RelistedProduct(Table):
    product_id: Any = ProductIdField(primary_key=True)
    position = BigIntegerField()
    only_added = BooleanField()


class FormulaVersion(Table):
    name = CharField()
    version = IntegerField()
    weights: Any = JsonField(null=True)
    changed_at: Any = InstantField()
    changed_by = CharField()

    class Meta:
        primary_key = CompositeKey("name", "version")


class ShelfVersion(Table):
    name = CharField()
    version = IntegerField()
    rules: Any = JsonField(null=True)
    changed_at: Any = InstantField()
    changed_by = CharField()

    class Meta:
        primary_key = CompositeKey("name", "version")


class CarryOverRate(Table):
    metric_date = DateField(primary_key=True)
    rate = DecimalField()


class RankRow(Metrics):
    rank_position = IntegerField()
    product_id = CharField()
    total_score = DecimalField()
    aggregated_at: Any = InstantField()


class MvProductRankWeekly(RankRow):
    start_date = DateField(column_name="week_start_date")

    class Meta:
        primary_key = CompositeKey("start_date", "rank_position")


class MvProductRankMonthly(RankRow):
    start_date = DateField(column_name="month_start_date")

    class Meta:
        primary_key = CompositeKey("start_date", "rank_position")


class Aggregation(Table):
    period = CharField()
    start_date = DateField()
    position = BigIntegerField()
    aggregated_at: Any = InstantField()

    class Meta:
        primary_key = CompositeKey("period", "start_date")


class Job(Table):
    id = BigAutoField()
    kind = CharField()
    params: Any = JsonField()
    state = CharField()
    progress: Any = DoubleField()
    checkpoint: Any = JsonField(null=True)
    result: Any = JsonField(null=True)
    error = TextField(null=True)
    owner = CharField(null=True)
    requested_by = CharField()
    created_at: Any = InstantField()
    started_at: Any = InstantField(null=True)
    finished_at: Any = InstantField(null=True)
    tries = IntegerField()
    cancelled = BooleanField()
    failovers = 0  # not a column: `Ledger.failovers` when this process claimed the job

    class Meta:
        table_name = "operator_job"


class ScheduleRun(Table):
    kind = CharField(primary_key=True)
    due_at: Any = InstantField()


class AuditEntry(Table):
    id = BigAutoField()
    changed_at: Any = InstantField()
    changed_by = CharField()
    action = CharField()
    target = CharField()
    old_value: Any = JsonField(null=True)
    new_value: Any = JsonField(null=True)
    bytes = BigIntegerField()


class PublisherLease(Table):
    id = IntegerField(primary_key=True)
    owner = CharField()
    held_until: Any = InstantField()
    expires_at: Any = InstantField()


class ProcessHeartbeat(Table):
    id = CharField(primary_key=True)
    role = CharField()
    host = CharField()
    pid = IntegerField()
    started_at: Any = InstantField()
    seen_at: Any = InstantField()
    details: Any = JsonField()

    class Meta:
        table_name = "process_report"


class PipelineSample(Outcomes):
    sampled_at: Any = InstantField(primary_key=True)
    lag_messages = BigIntegerField(null=True)
