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

CREATE TABLE tiles (
    level      INTEGER NOT NULL,
    n          INTEGER NOT NULL,
    hashes     BLOB NOT NULL,
    record_ids BLOB,
    last_id    INTEGER,
    PRIMARY KEY (level, n)
);
CREATE INDEX tiles_last_id ON tiles (last_id);

CREATE TABLE seals (
    n         INTEGER PRIMARY KEY,
    last_id   INTEGER NOT NULL,
    sealed_at TEXT NOT NULL,
    note      TEXT NOT NULL
);

CREATE TRIGGER records_stay BEFORE DELETE ON records
BEGIN SELECT RAISE(ABORT, 'records is append-only'); END;
CREATE TRIGGER records_stay_as_they_are
BEFORE UPDATE OF id, seq, recorded_at, session_id, request_id, nonce_digest, previous, chain_hash, hash, receipt, entry, change ON records
BEGIN SELECT RAISE(ABORT, 'records is append-only'); END;
CREATE TRIGGER payloads_only_go BEFORE UPDATE OF payload ON records WHEN NEW.payload IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'records is append-only'); END;
CREATE TRIGGER seals_stay BEFORE DELETE ON seals
BEGIN SELECT RAISE(ABORT, 'seals is append-only'); END;
CREATE TRIGGER seals_stay_as_they_are BEFORE UPDATE ON seals
BEGIN SELECT RAISE(ABORT, 'seals is append-only'); END;

-- A receipt that is not JSON reads as NULL, so that it cannot stop a query.
CREATE VIEW parsed_records AS
SELECT *, CASE WHEN json_valid(CAST(receipt AS TEXT)) THEN CAST(receipt AS TEXT) END AS j FROM records;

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
       coalesce(json_extract(j, '$.taints'), 0)          AS taints,
       coalesce(json_extract(j, '$.tainted'), 0)         AS tainted,
       coalesce(json_extract(j, '$.untrusted'), '[]')    AS untrusted,
       json_extract(j, '$.parent_session_id') AS parent_session_id,
       json_extract(j, '$.policy_version') AS policy_version,
       lower(hex(chain_hash))              AS chain_hash,
       lower(hex(hash))                    AS receipt_hash,
       recorded_at                         AS decided_at,
       CAST(payload AS TEXT)               AS payload
FROM parsed_records
WHERE entry IS NOT NULL;

CREATE VIEW receipts AS
SELECT id AS position,
       session_id,
       seq,
       json_extract(j, '$.kind') AS kind,
       request_id,
       json_extract(j, '$.method')   AS method,
       json_extract(j, '$.key_id')   AS key_id,
       json_extract(j, '$.agent_id') AS agent_id,
       json_extract(j, '$.user_id')  AS user_id,
       json_extract(j, '$.decision') AS decision,
       recorded_at,
       lower(hex(hash))      AS receipt_hash,
       j                     AS receipt,
       CAST(entry AS TEXT)   AS entry,
       CAST(payload AS TEXT) AS payload
FROM parsed_records;

CREATE VIEW sessions AS
SELECT session_id,
       min(key_id) FILTER (WHERE seq = 1)   AS key_id,
       min(agent_id) FILTER (WHERE seq = 1) AS agent_id,
       min(recorded_at)                     AS started_at,
       max(recorded_at)                     AS last_seen_at,
       CASE WHEN max(seq) FILTER (WHERE ends) > max(seq) FILTER (WHERE kind = 'hello')
            THEN max(recorded_at) FILTER (WHERE ends) END AS ended_at,
       count(*)                                  AS records,
       count(*) FILTER (WHERE kind = 'step')     AS steps,
       count(*) FILTER (WHERE kind = 'step' AND decision = 'deny') AS denials,
       count(*) FILTER (WHERE kind = 'refusal')  AS refusals
FROM (
    SELECT session_id, seq, recorded_at,
           json_extract(j, '$.kind') AS kind, json_extract(j, '$.key_id') AS key_id,
           json_extract(j, '$.agent_id') AS agent_id, json_extract(j, '$.decision') AS decision,
           CASE WHEN json_valid(CAST(change AS TEXT)) THEN json_extract(CAST(change AS TEXT), '$.end') END AS ends
    FROM parsed_records
    WHERE session_id >= ' '
)
GROUP BY session_id;

CREATE VIEW findings AS
SELECT CASE kind WHEN 'effect' THEN json_extract(receipt, '$.effect.call_session_id') ELSE session_id END AS session_id,
       CASE kind WHEN 'effect' THEN NULL ELSE seq END                                      AS seq,
       CASE kind WHEN 'effect' THEN json_extract(receipt, '$.call_id') ELSE request_id END AS request_id,
       method, agent_id, decision,
       json_extract(receipt, '$.tool')         AS tool,
       json_extract(finding.value, '$.code')   AS code,
       json_extract(finding.value, '$.detail') AS detail,
       recorded_at                             AS found_at,
       json_extract(receipt, '$.effect.sink')      AS sink,
       json_extract(receipt, '$.effect.effect_id') AS effect_id
FROM receipts, json_each(receipt, '$.findings') finding
WHERE finding.type = 'object';

CREATE VIEW effects AS
SELECT json_extract(receipt, '$.effect.sink')            AS sink,
       json_extract(receipt, '$.effect.effect_id')       AS effect_id,
       json_extract(receipt, '$.effect.call_session_id') AS session_id,
       json_extract(receipt, '$.call_id')                AS request_id,
       json_extract(receipt, '$.operation')              AS operation,
       json_extract(receipt, '$.target')                 AS target,
       json_extract(receipt, '$.arguments_digest')       AS arguments_digest,
       json_extract(receipt, '$.effect.observed_at')     AS observed_at,
       recorded_at,
       coalesce(json_extract(receipt, '$.findings'), '[]') AS findings
FROM receipts
WHERE session_id < ' ' AND kind = 'effect';

CREATE VIEW checkpoints AS
SELECT origin, CAST(rest AS INTEGER) AS tree_size, substr(rest, instr(rest, char(10)) + 1, 44) AS root_hash, sealed_at, note
FROM (SELECT *, substr(note, 1, instr(note, char(10)) - 1) AS origin, substr(note, instr(note, char(10)) + 1) AS rest FROM seals);

CREATE TABLE claims (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE asks (
    id          TEXT PRIMARY KEY,
    session_id  TEXT NOT NULL,
    seq         INTEGER NOT NULL,
    state       TEXT NOT NULL,
    asked_at    TEXT NOT NULL,
    expires_at  TEXT NOT NULL,
    answered_at TEXT,
    approver    TEXT NOT NULL DEFAULT '',
    reason      TEXT NOT NULL DEFAULT '',
    announce_at TEXT,
    attempts    INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX asks_time ON asks (asked_at, id);
CREATE INDEX asks_pending ON asks (expires_at) WHERE state = 'pending';
CREATE INDEX asks_due ON asks (announce_at) WHERE announce_at IS NOT NULL;

CREATE VIEW approvals AS
SELECT a.id, a.session_id, a.seq, d.request_id, d.agent_id, d.tool, d.target, d.reasoning,
       CASE WHEN a.state IN ('pending', 'approved') AND a.expires_at <= strftime('%Y-%m-%dT%H:%M:%f', 'now') THEN 'expired' ELSE a.state END AS state,
       a.asked_at, a.expires_at, a.answered_at, nullif(a.approver, '') AS approver, nullif(a.reason, '') AS reason
FROM asks a JOIN decisions d USING (session_id, seq);

CREATE TABLE budgets (
    name      TEXT PRIMARY KEY,
    rule      TEXT NOT NULL,
    bucket    TEXT NOT NULL,
    used      TEXT NOT NULL,
    most      TEXT NOT NULL,
    window_ms INTEGER NOT NULL
);

CREATE TABLE charges (
    budget     TEXT NOT NULL,
    charged_at TEXT NOT NULL,
    amount     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    request_id TEXT NOT NULL,
    PRIMARY KEY (session_id, request_id, budget)
);
CREATE INDEX charges_time ON charges (budget, charged_at);

CREATE TABLE reservations (
    name             TEXT PRIMARY KEY,
    rule             TEXT NOT NULL,
    label            TEXT NOT NULL,
    state            TEXT NOT NULL,
    reserved_at      TEXT NOT NULL,
    session_id       TEXT NOT NULL,
    request_id       TEXT NOT NULL,
    arguments_digest TEXT NOT NULL
);
CREATE INDEX reservations_call ON reservations (session_id, request_id);
CREATE INDEX reservations_open ON reservations (name) WHERE state IN ('reserved', 'uncertain');

CREATE TABLE call_effects (
    session_id TEXT NOT NULL,
    request_id TEXT NOT NULL,
    stream     TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    PRIMARY KEY (session_id, request_id, stream, seq)
);

CREATE TABLE tokens (
    name       TEXT PRIMARY KEY,
    role       TEXT NOT NULL,
    hash       BLOB NOT NULL UNIQUE,
    created_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    revoked_at TEXT
);

CREATE TABLE pins (
    id            TEXT PRIMARY KEY,
    holder        TEXT NOT NULL,
    server        TEXT NOT NULL,
    kind          TEXT NOT NULL,
    tool          TEXT NOT NULL,
    state         TEXT NOT NULL,
    pinned_digest TEXT NOT NULL,
    pinned        TEXT NOT NULL,
    seen_digest   TEXT NOT NULL,
    seen          TEXT NOT NULL,
    seen_at       TEXT NOT NULL,
    findings      TEXT NOT NULL,
    approver      TEXT NOT NULL
);
CREATE INDEX pins_server ON pins (holder, server, kind, tool, id);
