-- Views and guardian.verify_chain are the supported surface. Tables may change
-- between releases.

-- A role that may not create schemas can still be given this one to own.
DO $$
BEGIN
    IF to_regnamespace('guardian') IS NULL THEN
        CREATE SCHEMA guardian;
    END IF;
END $$;

CREATE TABLE guardian.migrations (
    version integer PRIMARY KEY
);

-- Hashed content is bytea, because jsonb would rewrite it. The other columns
-- repeat what the receipt says, and verification compares them with it.
CREATE TABLE guardian.records (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    seq          bigint NOT NULL,
    recorded_at  timestamptz NOT NULL,
    session_id   text COLLATE "C" NOT NULL,
    request_id   text COLLATE "C",
    nonce_digest bytea,
    previous     bytea,
    chain_hash   bytea,
    hash         bytea NOT NULL,
    receipt      bytea NOT NULL,
    entry        bytea,
    change       bytea,
    payload      bytea,
    UNIQUE (session_id, seq)
);
CREATE UNIQUE INDEX records_request ON guardian.records (lower(request_id), session_id);
CREATE UNIQUE INDEX records_nonce ON guardian.records (nonce_digest, session_id) WHERE nonce_digest IS NOT NULL;
CREATE INDEX records_time ON guardian.records USING brin (recorded_at) WITH (autosummarize = on);

-- A session's state after one of its records. Any row can be deleted.
CREATE TABLE guardian.snapshots (
    session_id text COLLATE "C" PRIMARY KEY,
    seq        bigint NOT NULL,
    hash       bytea NOT NULL,
    state      bytea NOT NULL
);

-- Values that are written once: the digest key's fingerprint, revocations and
-- the text of each policy version.
CREATE TABLE guardian.facts (
    kind  text COLLATE "C" NOT NULL,
    name  text COLLATE "C" NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (kind, name)
);

-- append_records inserts at most one record for each session, and returns the
-- sessions whose record went in. A record stays out if its predecessor is not
-- the expected one, or if its place, request id or nonce is taken.
CREATE FUNCTION guardian.append_records(
    session_ids text[], seqs bigint[], times timestamptz[], request_ids text[], nonce_digests bytea[],
    predecessors bytea[], chain_hashes bytea[], hashes bytea[],
    receipts bytea[], entries bytea[], changes bytea[], payloads bytea[]
) RETURNS SETOF text
LANGUAGE plpgsql
-- The plan is kept, and must not be the one that suited a nearly empty table.
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
BEGIN
    -- An answer follows this commit, so it must reach the disk whatever the default is.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    RETURN QUERY
    INSERT INTO guardian.records AS inserted (
        session_id, seq, recorded_at, request_id, nonce_digest,
        previous, chain_hash, hash, receipt, entry, change, payload
    )
    SELECT *
    FROM unnest(
        session_ids, seqs, times, request_ids, nonce_digests,
        predecessors, chain_hashes, hashes, receipts, entries, changes, payloads
    ) AS n (session_id, seq, recorded_at, request_id, nonce_digest, previous)
    WHERE n.seq = 1
       OR n.previous = (SELECT hash FROM guardian.records WHERE session_id = n.session_id AND seq = n.seq - 1)
    ON CONFLICT DO NOTHING
    RETURNING inserted.session_id;
END $$;

CREATE VIEW guardian.decisions AS
SELECT r.session_id,
       r.seq,
       r.request_id,
       j ->> 'method'           AS method,
       j ->> 'hook'             AS hook,
       j ->> 'key_id'           AS key_id,
       j ->> 'agent_id'         AS agent_id,
       j ->> 'user_id'          AS user_id,
       j ->> 'turn_id'          AS turn_id,
       j ->> 'tool'             AS tool,
       j ->> 'operation'        AS operation,
       j ->> 'capability'       AS capability,
       j ->> 'target'           AS target,
       j ->> 'arguments_digest' AS arguments_digest,
       j ->> 'call_id'          AS call_id,
       j ->> 'decision'         AS decision,
       j ->> 'shadow_decision'  AS shadow_decision,
       j ->> 'reasoning'        AS reasoning,
       ARRAY(SELECT jsonb_array_elements_text(j -> 'reason_codes')) AS reason_codes,
       coalesce(j -> 'rules', '[]')                    AS rules,
       coalesce((j ->> 'rules_evaluated')::integer, 0) AS rules_evaluated,
       coalesce(j -> 'findings', '[]')                 AS findings,
       j ->> 'policy_version'          AS policy_version,
       encode(r.chain_hash, 'hex')     AS chain_hash,
       encode(r.hash, 'hex')           AS receipt_hash,
       r.recorded_at                   AS decided_at,
       convert_from(r.payload, 'UTF8') AS payload
FROM guardian.records r,
     -- OFFSET 0 has the receipt parsed once for a row, not once for a column.
     LATERAL (SELECT convert_from(r.receipt, 'UTF8')::jsonb AS j OFFSET 0) receipt
WHERE r.entry IS NOT NULL;
