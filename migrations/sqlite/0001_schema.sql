-- The same tables and views as in Postgres, whose schema explains them. Times
-- are RFC 3339 text of one width, in UTC.

CREATE TABLE migrations (
    version INTEGER PRIMARY KEY
);

CREATE TABLE records (
    id           INTEGER PRIMARY KEY,
    seq          INTEGER NOT NULL,
    recorded_at  TEXT NOT NULL,
    session_id   TEXT NOT NULL,
    request_id   TEXT,
    nonce_digest BLOB,
    previous     BLOB,
    chain_hash   BLOB,
    hash         BLOB NOT NULL,
    receipt      BLOB NOT NULL,
    entry        BLOB,
    change       BLOB,
    payload      BLOB,
    UNIQUE (session_id, seq)
);
CREATE UNIQUE INDEX records_request ON records (lower(request_id), session_id);
CREATE UNIQUE INDEX records_nonce ON records (nonce_digest, session_id) WHERE nonce_digest IS NOT NULL;
CREATE INDEX records_time ON records (recorded_at);

CREATE TABLE snapshots (
    session_id TEXT PRIMARY KEY,
    seq        INTEGER NOT NULL,
    hash       BLOB NOT NULL,
    state      BLOB NOT NULL
);

CREATE TABLE facts (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE VIEW decisions AS
SELECT session_id,
       seq,
       request_id,
       json_extract(j, '$.method')           AS method,
       json_extract(j, '$.hook')             AS hook,
       json_extract(j, '$.key_id')           AS key_id,
       json_extract(j, '$.agent_id')         AS agent_id,
       json_extract(j, '$.user_id')          AS user_id,
       json_extract(j, '$.turn_id')          AS turn_id,
       json_extract(j, '$.tool')             AS tool,
       json_extract(j, '$.operation')        AS operation,
       json_extract(j, '$.capability')       AS capability,
       json_extract(j, '$.target')           AS target,
       json_extract(j, '$.arguments_digest') AS arguments_digest,
       json_extract(j, '$.call_id')          AS call_id,
       json_extract(j, '$.decision')         AS decision,
       json_extract(j, '$.shadow_decision')  AS shadow_decision,
       json_extract(j, '$.reasoning')        AS reasoning,
       coalesce(json_extract(j, '$.reason_codes'), '[]') AS reason_codes,
       coalesce(json_extract(j, '$.rules'), '[]')        AS rules,
       coalesce(json_extract(j, '$.rules_evaluated'), 0) AS rules_evaluated,
       coalesce(json_extract(j, '$.findings'), '[]')     AS findings,
       json_extract(j, '$.policy_version') AS policy_version,
       lower(hex(chain_hash))              AS chain_hash,
       lower(hex(hash))                    AS receipt_hash,
       recorded_at                         AS decided_at,
       CAST(payload AS TEXT)               AS payload
FROM (SELECT *, CAST(receipt AS TEXT) AS j FROM records)
WHERE entry IS NOT NULL;
