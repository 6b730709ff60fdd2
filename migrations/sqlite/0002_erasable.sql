-- The same changes as in Postgres, whose migration explains them.

ALTER TABLE records ADD details BLOB;
ALTER TABLE records ADD person BLOB;

-- A server of the release before that is still running can record nothing, and so denies.
ALTER TABLE records ADD format INTEGER;
CREATE TRIGGER records_are_current BEFORE INSERT ON records WHEN NEW.format IS NULL
BEGIN SELECT RAISE(ABORT, 'the schema is newer than this Guardian knows; upgrade Guardian'); END;

CREATE TRIGGER details_only_go BEFORE UPDATE OF details ON records WHEN NEW.details IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'records is append-only'); END;
CREATE TRIGGER persons_only_go BEFORE UPDATE OF person ON records WHEN NEW.person IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'records is append-only'); END;
CREATE TRIGGER with_payloads_details_go AFTER UPDATE OF payload ON records WHEN NEW.details IS NOT NULL
BEGIN UPDATE records SET details = NULL WHERE id = NEW.id; END;

DELETE FROM snapshots;

ALTER TABLE asks ADD key_id TEXT NOT NULL DEFAULT '';
ALTER TABLE asks ADD target TEXT;
ALTER TABLE asks ADD reasoning TEXT;
UPDATE asks SET key_id = coalesce((
    SELECT json_extract(j, '$.key_id') FROM parsed_records r WHERE r.session_id = asks.session_id AND r.seq = asks.seq
), '');
CREATE INDEX asks_open ON asks (id) WHERE target IS NOT NULL;

ALTER TABLE charges ADD expires_at TEXT;
ALTER TABLE charges ADD refunded INTEGER NOT NULL DEFAULT 0;
-- SQLite's own times end at milliseconds, so the digits after those are carried over.
UPDATE charges SET expires_at = (
    SELECT strftime('%Y-%m-%dT%H:%M:%f', substr(charged_at, 1, 23), (window_ms / 1000.0) || ' seconds') || substr(charged_at, 24)
    FROM budgets WHERE name = budget AND window_ms > 0
);
DROP INDEX charges_time;
CREATE INDEX charges_expiry ON charges (budget, expires_at);

DROP VIEW parsed_records;
DROP VIEW receipts;
DROP VIEW findings;
DROP VIEW effects;
DROP VIEW approvals;

-- j is the receipt with its details and its user. A part that is not JSON reads as
-- NULL, so that it cannot stop a query.
CREATE VIEW parsed_records AS
SELECT *, CASE WHEN coalesce(d, u) IS NULL THEN hashed
               ELSE json_patch(json_patch(hashed, coalesce(d, '{}')), coalesce(u, '{}')) END AS j
FROM (
    SELECT *,
           CASE WHEN json_valid(CAST(receipt AS TEXT)) THEN CAST(receipt AS TEXT) END AS hashed,
           CASE WHEN json_valid(CAST(details AS TEXT)) THEN CAST(details AS TEXT) END AS d,
           CASE WHEN json_valid(CAST(person AS TEXT)) THEN CAST(person AS TEXT) END   AS u
    FROM records
);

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
       hashed                AS receipt,
       CAST(entry AS TEXT)   AS entry,
       CAST(payload AS TEXT) AS payload,
       json_remove(d, '$.salt') AS details
FROM parsed_records;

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
FROM receipts, json_each(json_patch(receipt, coalesce(details, '{}')), '$.findings') finding
WHERE finding.type = 'object';

CREATE VIEW effects AS
SELECT json_extract(receipt, '$.effect.sink')            AS sink,
       json_extract(receipt, '$.effect.effect_id')       AS effect_id,
       json_extract(receipt, '$.effect.call_session_id') AS session_id,
       json_extract(receipt, '$.call_id')                AS request_id,
       coalesce(json_extract(details, '$.operation'), json_extract(receipt, '$.operation')) AS operation,
       coalesce(json_extract(details, '$.target'), json_extract(receipt, '$.target')) AS target,
       json_extract(receipt, '$.arguments_digest')       AS arguments_digest,
       json_extract(receipt, '$.effect.observed_at')     AS observed_at,
       recorded_at,
       coalesce(json_extract(details, '$.findings'), json_extract(receipt, '$.findings'), '[]') AS findings
FROM receipts
WHERE session_id < ' ' AND kind = 'effect';

CREATE VIEW approvals AS
SELECT a.id, a.session_id, a.seq, d.request_id, d.agent_id, d.tool,
       CASE WHEN state_now = 'pending' AND a.target <> '' THEN a.target ELSE d.target END          AS target,
       CASE WHEN state_now = 'pending' AND a.reasoning <> '' THEN a.reasoning ELSE d.reasoning END AS reasoning,
       state_now AS state,
       a.asked_at, a.expires_at, a.answered_at, nullif(a.approver, '') AS approver, nullif(a.reason, '') AS reason
FROM (
    SELECT *, CASE
        WHEN state = 'pending' AND EXISTS (SELECT 1 FROM facts WHERE kind = 'revocation' AND name = key_id) THEN 'revoked'
        WHEN state IN ('pending', 'approved') AND expires_at <= strftime('%Y-%m-%dT%H:%M:%f', 'now') THEN 'expired'
        ELSE state
    END AS state_now
    FROM asks
) a JOIN decisions d USING (session_id, seq);

CREATE TABLE session_index (
    session_id  TEXT PRIMARY KEY,
    key_id      TEXT,
    agent_id    TEXT,
    user_digest TEXT,
    ended       INTEGER NOT NULL,
    recent_id   INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX session_index_recent ON session_index (recent_id, ended);

-- ends is what the function ends_session returns in Postgres.
CREATE VIEW session_records AS
SELECT id, session_id, seq, hashed, CASE
    WHEN entry IS NULL THEN nullif(json_extract(hashed, '$.kind') <> 'hello', 1)
    WHEN instr(receipt, CAST('"hook":"sessionEnd"' AS BLOB)) AND json_valid(CAST(change AS TEXT))
    THEN nullif(json_extract(CAST(change AS TEXT), '$.end') = 1, 0)
END AS ends
FROM parsed_records
WHERE session_id >= ' ';

INSERT INTO session_index (session_id, key_id, agent_id, ended, recent_id)
SELECT s.session_id, json_extract(hashed, '$.key_id'), json_extract(hashed, '$.agent_id'),
       coalesce(ended_at > coalesce(opened_at, 0), 0), last_id
FROM (
    SELECT session_id, min(id) AS first_id, max(id) AS last_id,
           max(seq) FILTER (WHERE ends) AS ended_at, max(seq) FILTER (WHERE NOT ends) AS opened_at
    FROM session_records
    GROUP BY session_id
) s
JOIN parsed_records r ON r.id = s.first_id;

CREATE TRIGGER sessions_are_indexed AFTER INSERT ON records
WHEN NEW.entry IS NULL OR instr(NEW.receipt, CAST('"hook":"sessionEnd"' AS BLOB)) OR NOT EXISTS (
    SELECT 1 FROM session_index
    WHERE session_id = NEW.session_id AND NEW.id - recent_id < 4096 AND (NEW.person IS NULL OR user_digest IS NOT NULL)
)
BEGIN
    INSERT INTO session_index (session_id, key_id, agent_id, user_digest, ended, recent_id)
    SELECT session_id, json_extract(hashed, '$.key_id'), json_extract(hashed, '$.agent_id'), json_extract(hashed, '$.user_digest'),
           coalesce(ends, (SELECT ended FROM session_index WHERE session_id = NEW.session_id), 0), id
    FROM session_records
    WHERE id = NEW.id
    ON CONFLICT (session_id) DO UPDATE
    SET user_digest = coalesce(user_digest, excluded.user_digest), ended = excluded.ended, recent_id = excluded.recent_id;
END;
