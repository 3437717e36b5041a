-- Rankdeck's ledger, version 13. `rankdeck migrate` runs this file, or else rankdeck/ledger/migrations/steps.py.
-- Instants are UTC. `metric_hour` and `metric_date` are on the shop's wall clock.
-- Product ids are binary, so that they differ by case and sort by byte.

-- One row. Whatever appends to the journal locks it first, which orders the entries.
CREATE TABLE IF NOT EXISTS rankdeck_ledger (
    id                TINYINT NOT NULL PRIMARY KEY,
    schema_version    INT NOT NULL,
    timezone          VARCHAR(64),                -- set by the first event
    journal_position  BIGINT NOT NULL DEFAULT 0,  -- of the newest entry
    applied           BIGINT NOT NULL DEFAULT 0,
    duplicate         BIGINT NOT NULL DEFAULT 0,
    ignored           BIGINT NOT NULL DEFAULT 0,
    rejected          BIGINT NOT NULL DEFAULT 0,
    unpriced          BIGINT NOT NULL DEFAULT 0,
    remembered        BIGINT NOT NULL DEFAULT 0,  -- ids in the LSM runs
    recent_duplicates MEDIUMTEXT,                 -- JSON
    position          BIGINT NOT NULL DEFAULT -1, -- never changed: it stops the transactions of schema 1's processes
    upgrading         TEXT,                       -- JSON: the running migration, during which no process writes
    journal_bytes     BIGINT NOT NULL DEFAULT 0,  -- the total ever written
    letters           BIGINT NOT NULL DEFAULT 0,  -- rows in dead_letter after last_old_letter
    letter_bytes      BIGINT NOT NULL DEFAULT 0,  -- the size of their payloads
    dropped_letters   BIGINT NOT NULL DEFAULT 0,  -- letters deleted by the retention limits
    old_letters       BIGINT NOT NULL DEFAULT 0,  -- the other rows, which are exempt from those limits
    last_old_letter   BIGINT NOT NULL DEFAULT 0,
    last_old_audit    BIGINT NOT NULL DEFAULT 0,  -- likewise, an id in audit_entry
    expired_to        BIGINT NOT NULL DEFAULT 0,  -- the position up to which streamed events and their ids are gone
    id_changes        BIGINT NOT NULL DEFAULT 0,  -- how often ids were removed, or stored events or blocks changed
    orders_expired_to BIGINT NOT NULL DEFAULT 0,  -- as expired_to, for those with an orderId
    blocks_stamp      BIGINT NOT NULL DEFAULT 0,  -- random, and new whenever blocked_user or erased_user changes
    shop              TEXT,                       -- JSON: the shop's own settings
    parents_stamp     BIGINT NOT NULL DEFAULT 0,  -- random, and new whenever a product's parent changes
    catalogue_synced  BOOLEAN NOT NULL DEFAULT FALSE,
    upgraded_at       BIGINT NOT NULL DEFAULT 0,  -- epoch microseconds: when a ledger that had events came to schema 12
    results_from      BIGINT NOT NULL DEFAULT 0   -- the position of the first impression or click, or 0
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The last hour's changes, numbered without gaps. The publisher follows them, and their counts are folded into the
-- metric tables every few seconds.
CREATE TABLE IF NOT EXISTS journal (
    position   BIGINT NOT NULL PRIMARY KEY,
    nonce      BIGINT NOT NULL,    -- random: a restored backup reuses positions, but not these
    written_at DATETIME(6) NOT NULL,
    count_rows INT NOT NULL,       -- pairs of hour and product in the body
    body       LONGBLOB NOT NULL,  -- its format's number, then zstd of JSON
    bytes_to   BIGINT NOT NULL DEFAULT 0  -- the head's journal_bytes, with this entry
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The applied events, up to 2,500 per row. Streamed ones without an orderId are kept for KEEP_DAYS, and the others
-- permanently, unless ORDER_DAYS is set.
CREATE TABLE IF NOT EXISTS event_batch (
    id          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    position    BIGINT NOT NULL,              -- of the journal entry that counted them
    applied_at  DATETIME(6) NOT NULL,
    import_id   BIGINT,
    event_count INT NOT NULL,
    first_at    BIGINT NOT NULL,              -- when they occurred, in epoch microseconds
    last_at     BIGINT NOT NULL,
    events      LONGBLOB NOT NULL,            -- its format's number, then zstd of MessagePack, by row or by column
    line_count  INT NOT NULL DEFAULT 0,
    first_order INT UNSIGNED,                 -- set if all have an orderId: the lowest and highest CRC-32 of those
    last_order  INT UNSIGNED,
    KEY by_position (position),
    KEY by_source (import_id, applied_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The ids of the events in event_batch, as LSM runs: see rankdeck/ledger/dedupe. An event whose key is here is a
-- duplicate. Other runs hold visits, from which people are counted.
CREATE TABLE IF NOT EXISTS id_run (
    id             BIGINT NOT NULL PRIMARY KEY,
    lifetime       TINYINT NOT NULL,      -- see rankdeck/ledger/dedupe/lsm_runs.py
    first_position BIGINT NOT NULL,
    last_position  BIGINT NOT NULL,
    pages          INT NOT NULL,
    key_count      BIGINT NOT NULL,
    state          VARCHAR(10) NOT NULL,  -- building, live or retired
    forgotten      BIGINT NOT NULL,
    merges_into    BIGINT,
    pages_built    INT NOT NULL,
    forgotten_to   BIGINT NOT NULL,
    format         TINYINT NOT NULL,
    first_day      INT NOT NULL,          -- of its visits, as ordinals
    last_day       INT NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS id_page (
    run_id  BIGINT NOT NULL,
    page    INT NOT NULL,
    entries MEDIUMBLOB NOT NULL,  -- each a key (BLAKE2b of the eventId) and its position
    PRIMARY KEY (run_id, page)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS id_filter (
    run_id     BIGINT NOT NULL,
    first_page INT NOT NULL,
    words      LONGBLOB NOT NULL,
    PRIMARY KEY (run_id, first_page)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Tombstones: keys that a void removed, until their run is next compacted.
CREATE TABLE IF NOT EXISTS id_forgotten (
    id             BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    lifetime       TINYINT NOT NULL,
    position       BIGINT NOT NULL,
    key_count      INT NOT NULL,
    forgotten_keys LONGBLOB NOT NULL,
    KEY by_position (position)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The latest event time among each topic's events whose ids have expired. An earlier event may be a duplicate.
CREATE TABLE IF NOT EXISTS topic_expiry (
    topic    VARCHAR(249) NOT NULL,
    lifetime TINYINT NOT NULL,
    until_at BIGINT NOT NULL,  -- epoch microseconds
    PRIMARY KEY (topic, lifetime)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Events that a void job took back, until they are restored or KEEP_DAYS pass.
CREATE TABLE IF NOT EXISTS voided_batch (
    id        BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    job_id    BIGINT NOT NULL,
    voided_at DATETIME(6) NOT NULL,
    import_id BIGINT,
    events    LONGBLOB NOT NULL,
    promoted  MEDIUMBLOB,  -- the keys of the events whose ids an import had made permanent
    KEY by_job (job_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Streamed sales without an orderId whose events have expired. They stay baskets for a year, or ORDER_DAYS if set.
CREATE TABLE IF NOT EXISTS expired_sales (
    id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    applied_at DATETIME(6) NOT NULL,
    last_at    BIGINT NOT NULL,   -- when the latest occurred, in epoch microseconds
    events     LONGBLOB NOT NULL  -- as in event_batch, with only their keys, times, lines and users
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The sales that were voided, or whose user was blocked. Their refunds take nothing back.
CREATE TABLE IF NOT EXISTS withdrawn_sale (
    order_key BINARY(16) NOT NULL,  -- a hash of the orderId
    sold_at   BIGINT NOT NULL,      -- epoch microseconds
    PRIMARY KEY (order_key, sold_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Users whose events are ignored.
CREATE TABLE IF NOT EXISTS blocked_user (
    user_key   BINARY(16) NOT NULL PRIMARY KEY,  -- BLAKE2b of the id
    user_id    TEXT NOT NULL,
    blocked_at DATETIME(6) NOT NULL,
    blocked_by VARCHAR(255) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Erased users, so that their events are anonymised again if they are re-read.
CREATE TABLE IF NOT EXISTS erased_user (
    user_hash BINARY(16) NOT NULL PRIMARY KEY,  -- BLAKE2b of the id, under hash_key
    hash_key  BINARY(16) NOT NULL,              -- random
    stand_in  VARCHAR(64) NOT NULL,
    until_at  BIGINT NOT NULL,                  -- epoch microseconds: it applies to events that occurred by then
    blocked   BOOLEAN NOT NULL                  -- whether the user was blocked when erased
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- This table and the next two hold the last three days, for finding suspects. An event counts once for each product.
CREATE TABLE IF NOT EXISTS day_traffic (
    metric_date      DATE NOT NULL PRIMARY KEY,
    events           BIGINT NOT NULL,
    anonymous_events BIGINT NOT NULL,
    views            BIGINT NOT NULL,
    anonymous_views  BIGINT NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS busy_visit (
    metric_date DATE NOT NULL,
    product_id  VARBINARY(256) NOT NULL,
    person      BINARY(12) NOT NULL,  -- a digest
    user_id     TEXT,
    events      BIGINT NOT NULL,      -- within a factor of two
    PRIMARY KEY (metric_date, product_id, person)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS sale_price (
    metric_date DATE NOT NULL,
    product_id  VARBINARY(256) NOT NULL,
    unit_price  BIGINT NOT NULL,  -- in ten-thousandths
    line_count  BIGINT NOT NULL,
    user_id     TEXT,
    PRIMARY KEY (metric_date, product_id, unit_price)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- One row, which the process that folds locks. The counts are the metric tables plus the journal after this position.
CREATE TABLE IF NOT EXISTS metric_fold (
    id       TINYINT NOT NULL PRIMARY KEY,
    position BIGINT NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Unweighted counts. Unlikes and refunds subtract.
CREATE TABLE IF NOT EXISTS product_metric_hourly (
    metric_hour DATETIME NOT NULL,
    product_id  VARBINARY(256) NOT NULL,
    views       BIGINT NOT NULL DEFAULT 0,
    likes       BIGINT NOT NULL DEFAULT 0,
    carts       BIGINT NOT NULL DEFAULT 0,
    order_lines BIGINT NOT NULL DEFAULT 0,
    units       BIGINT NOT NULL DEFAULT 0,
    revenue     DECIMAL(31, 4) NOT NULL DEFAULT 0,
    log_amount  DECIMAL(24, 6) NOT NULL DEFAULT 0,
    visitors    BIGINT NOT NULL DEFAULT 0,
    likers      BIGINT NOT NULL DEFAULT 0,
    carters     BIGINT NOT NULL DEFAULT 0,
    buyers      BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (metric_hour, product_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The same per day, for long spans.
CREATE TABLE IF NOT EXISTS product_metrics_daily (
    metric_date DATE NOT NULL,
    product_id  VARBINARY(256) NOT NULL,
    views       BIGINT NOT NULL DEFAULT 0,
    likes       BIGINT NOT NULL DEFAULT 0,
    carts       BIGINT NOT NULL DEFAULT 0,
    order_lines BIGINT NOT NULL DEFAULT 0,
    units       BIGINT NOT NULL DEFAULT 0,
    revenue     DECIMAL(31, 4) NOT NULL DEFAULT 0,
    log_amount  DECIMAL(24, 6) NOT NULL DEFAULT 0,
    visitors    BIGINT NOT NULL DEFAULT 0,
    likers      BIGINT NOT NULL DEFAULT 0,
    carters     BIGINT NOT NULL DEFAULT 0,
    buyers      BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (metric_date, product_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Counts by country. A country's day is the sum of its rows, each of which packs some products' counts.
CREATE TABLE IF NOT EXISTS country_metrics_daily (
    metric_date DATE NOT NULL,
    country     CHAR(2) NOT NULL,
    position    BIGINT NOT NULL,      -- of the fold that wrote it. The rows of one position are a run.
    part        INT NOT NULL,
    products    INT NOT NULL,
    body        MEDIUMBLOB NOT NULL,  -- compressed columns. The counts below are their sums.
    views       BIGINT NOT NULL DEFAULT 0,
    likes       BIGINT NOT NULL DEFAULT 0,
    carts       BIGINT NOT NULL DEFAULT 0,
    order_lines BIGINT NOT NULL DEFAULT 0,
    units       BIGINT NOT NULL DEFAULT 0,
    revenue     DECIMAL(38, 4) NOT NULL DEFAULT 0,
    log_amount  DECIMAL(30, 6) NOT NULL DEFAULT 0,
    visitors    BIGINT NOT NULL DEFAULT 0,
    likers      BIGINT NOT NULL DEFAULT 0,
    carters     BIGINT NOT NULL DEFAULT 0,
    buyers      BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (metric_date, country, position, part)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The sums of product_metric_hourly over all products, for charts.
CREATE TABLE IF NOT EXISTS shop_metric_hourly (
    metric_hour DATETIME NOT NULL PRIMARY KEY,
    views       BIGINT NOT NULL,
    carts       BIGINT NOT NULL,
    order_lines BIGINT NOT NULL,
    units       BIGINT NOT NULL,
    revenue     DECIMAL(38, 4) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Each day that has counts, and the journal position at which its boards last changed.
CREATE TABLE IF NOT EXISTS counted_day (
    metric_date DATE NOT NULL PRIMARY KEY,
    position    BIGINT NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- A cache of recent days of product_metrics_daily, for reports. A day's row is deleted when the day changes.
CREATE TABLE IF NOT EXISTS packed_day (
    metric_date DATE NOT NULL PRIMARY KEY,
    body        MEDIUMBLOB NOT NULL  -- compressed columns; empty where they could not be packed
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Where reading resumes. A re-created topic has a new id, and starts again.
CREATE TABLE IF NOT EXISTS kafka_offset (
    topic          VARCHAR(249) NOT NULL,
    partition_id   INT NOT NULL,
    topic_id       VARCHAR(40) NOT NULL,
    next_offset    BIGINT NOT NULL,
    deleted_unread BIGINT NOT NULL DEFAULT 0,
    moved_at       DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
    origin         VARCHAR(40),                -- used in generated event ids. If NULL, topic_id is.
    landmarks      TEXT,                       -- JSON: fingerprints of records that were read, to detect truncation
    lost_counted   BIGINT NOT NULL DEFAULT 0,  -- offsets that were read, and that Kafka then lost
    cut_offset     BIGINT,                     -- where reading resumed after the log was last truncated
    cut_at         DATETIME(6),
    PRIMARY KEY (topic, partition_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS dead_letter (
    id           BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    cause        VARCHAR(255) NOT NULL,  -- the reason without the offending value, for grouping
    reason       TEXT NOT NULL,
    payload      LONGBLOB NOT NULL,
    topic        VARCHAR(249) NOT NULL,
    topic_id     VARCHAR(40) NOT NULL,
    partition_id INT NOT NULL,
    kafka_offset BIGINT NOT NULL,
    record_time  BIGINT NOT NULL,        -- epoch microseconds
    rejected_at  DATETIME(6) NOT NULL,
    headers      TEXT,                   -- JSON
    KEY by_cause (cause)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS import_run (
    id          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    files       MEDIUMTEXT NOT NULL,  -- JSON
    started_at  DATETIME(6) NOT NULL,
    finished_at DATETIME(6),
    applied     BIGINT NOT NULL DEFAULT 0,
    duplicate   BIGINT NOT NULL DEFAULT 0,
    ignored     BIGINT NOT NULL DEFAULT 0,
    rejected    BIGINT NOT NULL DEFAULT 0,
    unpriced    BIGINT NOT NULL DEFAULT 0,
    kind        VARCHAR(10) NOT NULL DEFAULT 'events',  -- or products
    sync_stands BOOLEAN                                 -- for an import with --sync: true unless it is voided
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- A file that was uploaded, or fetched as the catalogue feed, and what reading it found. Backups leave out its rows.
CREATE TABLE IF NOT EXISTS uploaded_file (
    id          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    kind        VARCHAR(10) NOT NULL,  -- events or products
    name        VARCHAR(300) NOT NULL,
    bytes       BIGINT NOT NULL,
    has_file    BOOLEAN NOT NULL,      -- until it is imported or deleted
    is_imported BOOLEAN NOT NULL,
    options     MEDIUMTEXT NOT NULL,   -- JSON
    created_by  VARCHAR(255) NOT NULL,
    saved_at    DATETIME(6),           -- when the file was exported
    used_at     DATETIME(6) NOT NULL,
    job_id      BIGINT,                -- its latest dry run or import
    import_id   BIGINT,
    preview     MEDIUMTEXT,            -- JSON, as are the next two
    report      MEDIUMTEXT,
    rejected    MEDIUMTEXT,
    KEY by_file (has_file),
    KEY by_import (import_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- An upload's contents, a compressed MiB at a time. Backups leave out its rows.
CREATE TABLE IF NOT EXISTS upload_chunk (
    upload_id BIGINT NOT NULL,
    position  INT NOT NULL,
    body      MEDIUMBLOB NOT NULL,
    PRIMARY KEY (upload_id, position)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS catalogue_product (
    product_id  VARBINARY(256) NOT NULL PRIMARY KEY,
    name        VARCHAR(500),
    brand       VARCHAR(255),
    category    VARCHAR(255),
    price       DECIMAL(17, 4),
    active      BOOLEAN NOT NULL DEFAULT TRUE,   -- the shop's flag
    hidden      BOOLEAN NOT NULL DEFAULT FALSE,  -- the operator's
    parent_id   VARBINARY(256),                  -- of a variant
    categories  TEXT,                            -- JSON: all of them, where there is more than `category`
    released_at DATE,
    attributes  MEDIUMTEXT,                      -- JSON
    image_url   VARCHAR(2000),
    url         VARCHAR(2000),
    in_stock    BOOLEAN,                         -- NULL: unknown
    compare_at_price DECIMAL(17, 4),
    own_values  MEDIUMTEXT,                      -- JSON: a parent's own values, where it shows its variants' instead
    renamed     BOOLEAN NOT NULL DEFAULT FALSE,  -- it is a former id of the product that parent_id names
    KEY by_parent (parent_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- What an import changed in the catalogue, so that it can be undone.
CREATE TABLE IF NOT EXISTS catalogue_change (
    id        BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    import_id BIGINT NOT NULL,
    voided_by BIGINT,             -- a job
    body      LONGBLOB NOT NULL,  -- its format's number, then zstd of JSON
    KEY by_import (import_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The product ids under which a platform's stable id for a product has been seen.
CREATE TABLE IF NOT EXISTS product_alias (
    stable_id  VARBINARY(256) NOT NULL,
    product_id VARBINARY(256) NOT NULL,
    seen_at    BIGINT NOT NULL,  -- epoch microseconds: the latest
    PRIMARY KEY (stable_id, product_id),
    KEY by_product (product_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The products and variants of a platform, by its own ids, so that its webhooks can arrive in any order.
CREATE TABLE IF NOT EXISTS platform_product (
    source      VARCHAR(32) NOT NULL,
    platform_id VARCHAR(64) NOT NULL,
    family      VARCHAR(64) NOT NULL,  -- its parent's platform_id, or its own
    product_id  VARBINARY(256),        -- its id in the catalogue
    deleted_at  BIGINT NOT NULL,       -- epoch microseconds, or 0
    changed_at  BIGINT NOT NULL,       -- the later of deleted_at and the item's time
    item        MEDIUMTEXT,            -- JSON: the newest webhook's description
    PRIMARY KEY (source, platform_id),
    KEY by_family (source, family),
    KEY by_product (product_id),
    KEY by_change (changed_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The variants whose stock Shopify is known to track. Its webhooks don't say.
CREATE TABLE IF NOT EXISTS tracked_stock (
    product_id VARBINARY(256) NOT NULL PRIMARY KEY
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The deliveries and refusals of each connection, by webhook topic. Times are epoch seconds, or 0 for never.
CREATE TABLE IF NOT EXISTS connection_activity (
    name         VARCHAR(32) NOT NULL,
    topic        VARCHAR(64) NOT NULL,
    deliveries   BIGINT NOT NULL,
    delivered_at DOUBLE NOT NULL,
    refusals     BIGINT NOT NULL,
    refused_at   DOUBLE NOT NULL,
    reason       VARCHAR(255) NOT NULL,  -- of the last refusal
    PRIMARY KEY (name, topic)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Products listed, unlisted or re-parented since the aggregate job last looked for the periods that this affects.
CREATE TABLE IF NOT EXISTS relisted_product (
    product_id VARBINARY(256) NOT NULL PRIMARY KEY,
    position   BIGINT NOT NULL,
    only_added BOOLEAN NOT NULL  -- it is new to the catalogue, and may be listed
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Every version of every formula. The highest is in force, and NULL weights mark a deletion.
CREATE TABLE IF NOT EXISTS formula_version (
    name       VARCHAR(40) NOT NULL,
    version    INT NOT NULL,
    weights    TEXT,  -- JSON
    changed_at DATETIME(6) NOT NULL,
    changed_by VARCHAR(255) NOT NULL,
    PRIMARY KEY (name, version)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Every version of every shelf. The newest is in force, and one without rules is a deletion.
CREATE TABLE IF NOT EXISTS shelf_version (
    name       VARCHAR(40) NOT NULL,
    version    INT NOT NULL,
    rules      MEDIUMTEXT,  -- JSON
    changed_at DATETIME(6) NOT NULL,
    changed_by VARCHAR(255) NOT NULL,
    PRIMARY KEY (name, version)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Every experiment on a shelf. One without ended_at is running.
CREATE TABLE IF NOT EXISTS shelf_experiment (
    id               BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    shelf            VARCHAR(40) NOT NULL,
    rules            MEDIUMTEXT NOT NULL,  -- JSON: arm B's
    control_version  INT NOT NULL,         -- the shelf's version that is arm A
    planned_visitors BIGINT NOT NULL,
    started_at       DATETIME(6) NOT NULL,
    started_by       VARCHAR(255) NOT NULL,
    ended_at         DATETIME(6),
    ended_by         VARCHAR(255),
    kept             CHAR(1),
    verdict_at       DATETIME(6),          -- when a verdict was first reached
    verdict_text     TEXT,
    final_tally      TEXT,                 -- JSON: set when its visitors are purged
    KEY by_shelf (shelf)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- A queue of changes to impressions, clicks and orders, which the aggregator applies to the tables below.
CREATE TABLE IF NOT EXISTS result_change (
    id   BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    body LONGBLOB NOT NULL  -- its format's number, then zstd of MessagePack
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- One row, which the process that applies those changes locks. It tracks the loading of orders from before results_from.
CREATE TABLE IF NOT EXISTS result_progress (
    id           TINYINT NOT NULL PRIMARY KEY,
    wanted_from  BIGINT NOT NULL,  -- epoch microseconds: the earliest order that a click or an experiment may need
    loaded_from  BIGINT NOT NULL,
    before_batch BIGINT,           -- the id in event_batch that the current pass has come down to
    final_before BIGINT NOT NULL   -- earlier orders are deleted, or soon will be, and are never stored again
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- People are hashes here and in the next tables, and times are epoch microseconds.
CREATE TABLE IF NOT EXISTS shelf_click (
    event_key   BINARY(16) NOT NULL PRIMARY KEY,
    person      BINARY(16) NOT NULL,
    occurred_at BIGINT NOT NULL,
    shelf       VARCHAR(40) NOT NULL,
    product_id  VARBINARY(256) NOT NULL,
    slot        SMALLINT,
    KEY by_person (person, occurred_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Sales and refunds as they count, by buyer.
CREATE TABLE IF NOT EXISTS shelf_order_event (
    event_key   BINARY(16) NOT NULL PRIMARY KEY,
    order_key   BINARY(16) NOT NULL,
    occurred_at BIGINT NOT NULL,
    person      BINARY(16),
    anonymous   BINARY(16),
    body        MEDIUMBLOB NOT NULL,  -- MessagePack
    KEY by_order (order_key),
    KEY by_person (person),
    KEY by_anonymous (anonymous)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- What each order has added to shelf_result.
CREATE TABLE IF NOT EXISTS order_credit (
    order_key BINARY(16) NOT NULL PRIMARY KEY,
    credits   MEDIUMBLOB NOT NULL  -- JSON
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS shelf_result (
    breakdown   TINYINT NOT NULL,         -- see rankdeck/rules/results/figures.py
    shelf       VARCHAR(40) NOT NULL,     -- empty for all shelves together
    result_date DATE NOT NULL,
    item        VARBINARY(256) NOT NULL,  -- a product or a slot
    impressions BIGINT NOT NULL,
    clicks      BIGINT NOT NULL,
    orders      BIGINT NOT NULL,
    units       BIGINT NOT NULL,
    amount      DECIMAL(38, 0) NOT NULL,  -- in ten-thousandths
    PRIMARY KEY (breakdown, shelf, result_date, item)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS experiment_impression (
    experiment_id BIGINT NOT NULL,
    person        BINARY(16) NOT NULL,
    occurred_at   BIGINT NOT NULL,
    event_key     BINARY(16) NOT NULL,
    PRIMARY KEY (experiment_id, person, occurred_at, event_key)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS experiment_visitor (
    experiment_id BIGINT NOT NULL,
    person        BINARY(16) NOT NULL,
    arm           CHAR(1) NOT NULL,
    entered_at    BIGINT NOT NULL,
    amount        DECIMAL(38, 0),  -- what they then spent, in ten-thousandths. NULL if they bought nothing.
    PRIMARY KEY (experiment_id, person),
    KEY by_amount (experiment_id, amount, arm)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS experiment_tally (
    experiment_id BIGINT NOT NULL PRIMARY KEY,
    tally         TEXT NOT NULL  -- JSON: the sums of experiment_visitor
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- An operator's carry-over rate for one day.
CREATE TABLE IF NOT EXISTS carry_over_rate (
    metric_date DATE NOT NULL PRIMARY KEY,
    rate        DECIMAL(7, 6) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- For other programs: the default formula's top 100, as of the last aggregate job.
CREATE TABLE IF NOT EXISTS mv_product_rank_weekly (
    week_start_date DATE NOT NULL,
    rank_position   INT NOT NULL,
    product_id      VARCHAR(64) NOT NULL,
    total_score     DECIMAL(46, 6) NOT NULL,
    views           BIGINT NOT NULL,
    likes           BIGINT NOT NULL,
    carts           BIGINT NOT NULL,
    order_lines     BIGINT NOT NULL,
    units           BIGINT NOT NULL,
    revenue         DECIMAL(33, 4) NOT NULL,
    log_amount      DECIMAL(26, 6) NOT NULL,
    aggregated_at   DATETIME(6) NOT NULL,
    visitors        BIGINT NOT NULL DEFAULT 0,
    likers          BIGINT NOT NULL DEFAULT 0,
    carters         BIGINT NOT NULL DEFAULT 0,
    buyers          BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (week_start_date, rank_position)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS mv_product_rank_monthly (
    month_start_date DATE NOT NULL,
    rank_position    INT NOT NULL,
    product_id       VARCHAR(64) NOT NULL,
    total_score      DECIMAL(46, 6) NOT NULL,
    views            BIGINT NOT NULL,
    likes            BIGINT NOT NULL,
    carts            BIGINT NOT NULL,
    order_lines      BIGINT NOT NULL,
    units            BIGINT NOT NULL,
    revenue          DECIMAL(33, 4) NOT NULL,
    log_amount       DECIMAL(26, 6) NOT NULL,
    aggregated_at    DATETIME(6) NOT NULL,
    visitors         BIGINT NOT NULL DEFAULT 0,
    likers           BIGINT NOT NULL DEFAULT 0,
    carters          BIGINT NOT NULL DEFAULT 0,
    buyers           BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (month_start_date, rank_position)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The journal position that each period's mv_ rows reflect.
CREATE TABLE IF NOT EXISTS aggregation (
    period        VARCHAR(10) NOT NULL,
    start_date    DATE NOT NULL,
    position      BIGINT NOT NULL,
    aggregated_at DATETIME(6) NOT NULL,
    PRIMARY KEY (period, start_date)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS operator_job (
    id           BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    kind         VARCHAR(30) NOT NULL,
    params       MEDIUMTEXT NOT NULL,  -- JSON
    state        VARCHAR(10) NOT NULL,
    progress     DOUBLE NOT NULL DEFAULT 0,
    checkpoint   MEDIUMTEXT,           -- JSON: what a job needs to resume after a crash
    result       MEDIUMTEXT,           -- JSON
    error        TEXT,
    owner        VARCHAR(32),          -- the lease under which it runs
    requested_by VARCHAR(255) NOT NULL,
    created_at   DATETIME(6) NOT NULL,
    started_at   DATETIME(6),
    finished_at  DATETIME(6),
    tries        INT NOT NULL DEFAULT 0,  -- since it last made progress
    cancelled    BOOLEAN NOT NULL DEFAULT FALSE,
    KEY by_state (state),
    KEY by_kind (kind)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The latest due time for which each scheduled job was queued.
CREATE TABLE IF NOT EXISTS schedule_run (
    kind   VARCHAR(30) NOT NULL PRIMARY KEY,
    due_at DATETIME(6) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS audit_entry (
    id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    changed_at DATETIME(6) NOT NULL,
    changed_by VARCHAR(255) NOT NULL,
    action     VARCHAR(40) NOT NULL,
    target     VARCHAR(255) NOT NULL,
    old_value  LONGTEXT,  -- JSON
    new_value  LONGTEXT,  -- JSON
    bytes      BIGINT NOT NULL DEFAULT 0
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- One row: which aggregator publishes and runs the jobs, by MySQL's clock.
CREATE TABLE IF NOT EXISTS publisher_lease (
    id         TINYINT NOT NULL PRIMARY KEY,
    owner      VARCHAR(32) NOT NULL,
    held_until DATETIME(6) NOT NULL,
    expires_at DATETIME(6) NOT NULL DEFAULT '9999-01-01'  -- never changed: it keeps schema 1's processes from leading
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE IF NOT EXISTS process_report (
    id         VARCHAR(32) NOT NULL PRIMARY KEY,
    role       VARCHAR(20) NOT NULL,
    host       VARCHAR(255) NOT NULL,
    pid        INT NOT NULL,
    started_at DATETIME(6) NOT NULL,
    seen_at    DATETIME(6) NOT NULL,
    details    MEDIUMTEXT NOT NULL  -- JSON
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The counters and the lag, every few seconds of the last hour, for rates and charts.
CREATE TABLE IF NOT EXISTS pipeline_sample (
    sampled_at   DATETIME(6) NOT NULL PRIMARY KEY,
    applied      BIGINT NOT NULL,
    duplicate    BIGINT NOT NULL,
    ignored      BIGINT NOT NULL,
    rejected     BIGINT NOT NULL,
    lag_messages BIGINT
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Settings made in the admin that may be secret, and the installation's random keys.
CREATE TABLE IF NOT EXISTS integration_setting (
    name  VARCHAR(64) NOT NULL PRIMARY KEY,
    value TEXT NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Who may sign in to the admin. A removed account keeps its row, without a role or a password.
CREATE TABLE IF NOT EXISTS admin_account (
    email         VARCHAR(200) NOT NULL PRIMARY KEY,
    role          VARCHAR(16),
    password_hash VARCHAR(255),
    created_at    DATETIME(6) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Accounts' sessions and personal tokens, each as the SHA-256 of its secret.
CREATE TABLE IF NOT EXISTS account_credential (
    digest     CHAR(64) NOT NULL PRIMARY KEY,
    email      VARCHAR(200) NOT NULL,
    kind       VARCHAR(16) NOT NULL,
    name       VARCHAR(100) NOT NULL,
    created_at DATETIME(6) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Recent failed sign-ins, and the addresses from which an account has signed in. Both keys are hashes.
CREATE TABLE IF NOT EXISTS sign_in_attempt (
    id           BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    account_key  VARCHAR(32) NOT NULL,
    address_key  VARCHAR(32) NOT NULL,
    succeeded    BOOLEAN NOT NULL,
    attempted_at DATETIME(6) NOT NULL,
    KEY by_account (account_key),
    KEY by_address (address_key),
    KEY by_time (attempted_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- What has been notified, so that each subject is sent once. `subject` is a hash, and `problem` an open problem's code.
CREATE TABLE IF NOT EXISTS notification_sent (
    subject  VARCHAR(64) NOT NULL PRIMARY KEY,
    problem  VARCHAR(64),
    noted_at DATETIME(6) NOT NULL  -- when a process last found the subject current
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
