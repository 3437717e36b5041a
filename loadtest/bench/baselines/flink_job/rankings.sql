-- What a data team would write instead: each id once, then four boards. Scores are in millionths.
CREATE TABLE message (
    eventId STRING, eventType STRING, productId STRING, occurredAt BIGINT, price DOUBLE, quantity INT, seen AS PROCTIME()
) WITH (
    'connector' = 'kafka', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset',
    'topic' = '$topic', 'properties.bootstrap.servers' = '$kafka'
);

CREATE TEMPORARY VIEW counted AS
SELECT productId, occurredAt / 3600000 AS epoch_hour,
       IF(eventType = 'order', CAST(70 * price * quantity AS BIGINT), IF(eventType = 'like', 200000, 100000)) AS worth
FROM (SELECT eventType, productId, occurredAt, price, quantity,
             ROW_NUMBER() OVER (PARTITION BY eventId ORDER BY seen) AS nth FROM message)
WHERE nth = 1;

-- Summing by the hour first leaves far fewer changes to spread over the boards.
CREATE TEMPORARY VIEW per_hour AS
SELECT productId, TO_TIMESTAMP_LTZ(3600 * epoch_hour, 0) AS starts, SUM(worth) AS worth
FROM counted GROUP BY productId, epoch_hour;

CREATE TEMPORARY VIEW score AS
SELECT board, productId, SUM(worth) AS worth
FROM per_hour, UNNEST(ARRAY[
    CONCAT('hour:', CAST(HOUR(starts) + 24 * DAYOFYEAR(starts) AS STRING)), CONCAT('day:', CAST(DAYOFYEAR(starts) AS STRING)),
    CONCAT('week:', CAST(WEEK(starts) AS STRING)), CONCAT('month:', CAST(MONTH(starts) AS STRING))
]) AS boards (board)
GROUP BY board, productId
