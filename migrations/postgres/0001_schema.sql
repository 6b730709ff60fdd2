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
) WITH (toast_tuple_target = 4064); -- compressing a usual row would take longer than storing it
CREATE UNIQUE INDEX records_request ON guardian.records (lower(request_id), session_id);
CREATE UNIQUE INDEX records_nonce ON guardian.records (nonce_digest, session_id) WHERE nonce_digest IS NOT NULL;
CREATE INDEX records_time ON guardian.records USING brin (recorded_at) WITH (autosummarize = on);

-- ANALYZE would spend seconds sorting these, and keep samples of them that outlast an erased payload.
ALTER TABLE guardian.records
    ALTER previous SET STATISTICS 0, ALTER chain_hash SET STATISTICS 0, ALTER hash SET STATISTICS 0,
    ALTER receipt SET STATISTICS 0, ALTER entry SET STATISTICS 0, ALTER change SET STATISTICS 0, ALTER payload SET STATISTICS 0;

-- Larger rows are compressed, and lz4 does that several times as fast as the default.
DO $$
BEGIN
    ALTER TABLE guardian.records ALTER payload SET COMPRESSION lz4, ALTER change SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;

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

-- The Merkle tree over all receipts, in tiles of up to 256 hashes. Level 0 holds
-- the leaves and the ids of their records, as 8 bytes each; a hash at the next
-- level stands for a full tile. Only the last tile of a level grows.
CREATE TABLE guardian.tiles (
    level      integer NOT NULL,
    n          bigint NOT NULL,
    hashes     bytea NOT NULL,
    record_ids bytea,
    last_id    bigint,
    PRIMARY KEY (level, n)
);
CREATE INDEX tiles_last_id ON guardian.tiles (last_id);
ALTER TABLE guardian.tiles ALTER hashes SET STORAGE EXTERNAL, ALTER record_ids SET STORAGE EXTERNAL; -- not worth compressing

-- The signed checkpoints of that tree.
CREATE TABLE guardian.seals (
    n         bigint PRIMARY KEY,
    last_id   bigint NOT NULL,
    sealed_at timestamptz NOT NULL,
    note      text NOT NULL
);

CREATE FUNCTION guardian.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'guardian.% is append-only', TG_TABLE_NAME
        USING ERRCODE = 'insufficient_privilege', HINT = 'Only payloads can be erased: see guardian audit prune.';
END $$;

CREATE TRIGGER records_stay
    BEFORE DELETE OR TRUNCATE
    OR UPDATE OF id, seq, recorded_at, session_id, request_id, nonce_digest, previous, chain_hash, hash, receipt, entry, change
    ON guardian.records EXECUTE FUNCTION guardian.refuse_change();
CREATE TRIGGER payloads_only_go BEFORE UPDATE OF payload ON guardian.records
    FOR EACH ROW WHEN (NEW.payload IS NOT NULL) EXECUTE FUNCTION guardian.refuse_change();
CREATE TRIGGER seals_stay BEFORE UPDATE OR DELETE OR TRUNCATE ON guardian.seals EXECUTE FUNCTION guardian.refuse_change();

-- append_record inserts a record, and returns its session if it went in. It stays
-- out if its predecessor is not the expected one, or if its place, request id or
-- nonce is taken.
CREATE FUNCTION guardian.append_record(
    its_session text, its_seq bigint, its_time timestamptz, its_request text, its_nonce bytea,
    predecessor bytea, its_chain_hash bytea, its_hash bytea,
    its_receipt bytea, its_entry bytea, its_change bytea, its_payload bytea,
    OUT inserted text
)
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
    INSERT INTO guardian.records (
        session_id, seq, recorded_at, request_id, nonce_digest,
        previous, chain_hash, hash, receipt, entry, change, payload
    )
    SELECT its_session, its_seq, its_time, its_request, its_nonce,
           predecessor, its_chain_hash, its_hash, its_receipt, its_entry, its_change, its_payload
    WHERE its_seq = 1
       OR predecessor = (SELECT hash FROM guardian.records WHERE session_id = its_session AND seq = its_seq - 1)
    ON CONFLICT DO NOTHING
    RETURNING session_id INTO inserted;
END $$;

-- append_records does the same for records of distinct sessions. It takes less for
-- each of them, but longer to start.
CREATE FUNCTION guardian.append_records(
    session_ids text[], seqs bigint[], times timestamptz[], request_ids text[], nonce_digests bytea[],
    predecessors bytea[], chain_hashes bytea[], hashes bytea[],
    receipts bytea[], entries bytea[], changes bytea[], payloads bytea[]
) RETURNS SETOF text
LANGUAGE plpgsql
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    RETURN QUERY
    INSERT INTO guardian.records AS inserted (
        session_id, seq, recorded_at, request_id, nonce_digest,
        previous, chain_hash, hash, receipt, entry, change, payload
    )
    SELECT *
    FROM (
        -- In FROM, each unnest would first copy its whole array.
        SELECT unnest(session_ids), unnest(seqs), unnest(times), unnest(request_ids), unnest(nonce_digests),
               unnest(predecessors), unnest(chain_hashes), unnest(hashes),
               unnest(receipts), unnest(entries), unnest(changes), unnest(payloads)
    ) AS n (session_id, seq, recorded_at, request_id, nonce_digest, previous)
    WHERE n.seq = 1
       OR n.previous = (SELECT hash FROM guardian.records WHERE session_id = n.session_id AND seq = n.seq - 1)
    ON CONFLICT DO NOTHING
    RETURNING inserted.session_id;
END $$;

-- as_text, as_json and as_time give NULL for what is no such thing, so that one
-- damaged record cannot stop a query.
CREATE FUNCTION guardian.as_text(stored bytea) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN convert_from(stored, 'UTF8');
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

CREATE FUNCTION guardian.as_json(stored bytea) RETURNS jsonb LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN convert_from(stored, 'UTF8')::jsonb;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    RETURN NULL;
END $$;

CREATE FUNCTION guardian.as_time(stored text) RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN stored::timestamptz;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

-- payload_json makes jsonb of a view's payload. A plain cast fails on NUL, which
-- any agent can send; here it becomes U+2400.
CREATE FUNCTION guardian.payload_json(payload text) RETURNS jsonb LANGUAGE sql STABLE STRICT
RETURN guardian.as_json(convert_to(replace(replace(payload, E'\\\\', E'\\u005c'), E'\\u0000', '␀'), 'UTF8'));

CREATE FUNCTION guardian.as_array(list jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN CASE jsonb_typeof(list) WHEN 'array' THEN list ELSE '[]' END;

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
       ARRAY(SELECT jsonb_array_elements_text(guardian.as_array(j -> 'reason_codes'))) AS reason_codes,
       guardian.as_array(j -> 'rules') AS rules,
       CASE WHEN j ->> 'rules_evaluated' ~ '^[0-9]{1,9}$' THEN (j ->> 'rules_evaluated')::integer ELSE 0 END AS rules_evaluated,
       guardian.as_array(j -> 'findings') AS findings,
       coalesce(j -> 'taints' = 'true', false)  AS taints,
       coalesce(j -> 'tainted' = 'true', false) AS tainted,
       guardian.as_array(j -> 'untrusted')      AS untrusted,
       j ->> 'parent_session_id'       AS parent_session_id,
       j ->> 'policy_version'          AS policy_version,
       encode(r.chain_hash, 'hex')     AS chain_hash,
       encode(r.hash, 'hex')           AS receipt_hash,
       r.recorded_at                   AS decided_at,
       guardian.as_text(r.payload)     AS payload
FROM guardian.records r,
     -- OFFSET 0 has the receipt parsed once for a row, not once for a column.
     LATERAL (SELECT guardian.as_json(r.receipt) AS j OFFSET 0) receipt
WHERE r.entry IS NOT NULL;

CREATE VIEW guardian.receipts AS
SELECT r.id AS position,
       r.session_id,
       r.seq,
       j ->> 'kind' AS kind,
       r.request_id,
       j ->> 'method'   AS method,
       j ->> 'key_id'   AS key_id,
       j ->> 'agent_id' AS agent_id,
       j ->> 'user_id'  AS user_id,
       j ->> 'decision' AS decision,
       r.recorded_at,
       encode(r.hash, 'hex')       AS receipt_hash,
       j                           AS receipt,
       guardian.as_text(r.entry)   AS entry,
       guardian.as_text(r.payload) AS payload
FROM guardian.records r, LATERAL (SELECT guardian.as_json(r.receipt) AS j OFFSET 0) receipt;

-- A name that starts with a control character is a stream of Guardian's own.
CREATE VIEW guardian.sessions AS
SELECT session_id,
       min(key_id) FILTER (WHERE seq = 1)   AS key_id,
       min(agent_id) FILTER (WHERE seq = 1) AS agent_id,
       min(recorded_at)                     AS started_at,
       max(recorded_at)                     AS last_seen_at,
       -- A later hello reopens a session.
       CASE WHEN max(seq) FILTER (WHERE ends) > max(seq) FILTER (WHERE kind = 'hello')
            THEN max(recorded_at) FILTER (WHERE ends) END AS ended_at,
       count(*)                                  AS records,
       count(*) FILTER (WHERE kind = 'step')     AS steps,
       count(*) FILTER (WHERE kind = 'step' AND decision = 'deny') AS denials,
       count(*) FILTER (WHERE kind = 'refusal')  AS refusals
FROM (
    SELECT session_id, seq, recorded_at,
           j ->> 'kind' AS kind, j ->> 'key_id' AS key_id, j ->> 'agent_id' AS agent_id, j ->> 'decision' AS decision,
           j ->> 'hook' = 'sessionEnd' AND guardian.as_json(change) -> 'end' = 'true' AS ends
    FROM guardian.records r, LATERAL (SELECT guardian.as_json(r.receipt) AS j OFFSET 0) receipt
    WHERE session_id >= ' '
) record
GROUP BY session_id;

-- The finding of an effect stands under its call, and has no seq in that session.
CREATE VIEW guardian.findings AS
SELECT CASE kind WHEN 'effect' THEN receipt #>> '{effect,call_session_id}' ELSE session_id END AS session_id,
       CASE kind WHEN 'effect' THEN NULL ELSE seq END                         AS seq,
       CASE kind WHEN 'effect' THEN receipt ->> 'call_id' ELSE request_id END AS request_id,
       method, agent_id, decision,
       receipt ->> 'tool'   AS tool,
       finding ->> 'code'   AS code,
       finding ->> 'detail' AS detail,
       recorded_at          AS found_at,
       receipt #>> '{effect,sink}'      AS sink,
       receipt #>> '{effect,effect_id}' AS effect_id
FROM guardian.receipts, jsonb_array_elements(guardian.as_array(receipt -> 'findings')) finding;

CREATE VIEW guardian.effects AS
SELECT receipt #>> '{effect,sink}'            AS sink,
       receipt #>> '{effect,effect_id}'       AS effect_id,
       receipt #>> '{effect,call_session_id}' AS session_id,
       receipt ->> 'call_id'                  AS request_id,
       receipt ->> 'operation'                AS operation,
       receipt ->> 'target'                   AS target,
       receipt ->> 'arguments_digest'         AS arguments_digest,
       guardian.as_time(receipt #>> '{effect,observed_at}') AS observed_at,
       recorded_at,
       guardian.as_array(receipt -> 'findings') AS findings
FROM guardian.receipts
WHERE session_id < ' ' AND kind = 'effect';

CREATE VIEW guardian.checkpoints AS
SELECT split_part(note, E'\n', 1) AS origin,
       substring(split_part(note, E'\n', 2) FROM '^[0-9]{1,18}$')::bigint AS tree_size,
       split_part(note, E'\n', 3) AS root_hash,
       sealed_at,
       note
FROM guardian.seals;

-- verify_chain recomputes both chains of one session, or of all, and returns a
-- row for each fault. It cannot see a cut tail, or a session that was rewritten
-- and hashed again: that takes a checkpoint.
CREATE FUNCTION guardian.verify_chain(session_id text DEFAULT NULL)
RETURNS TABLE (session_id text, seq bigint, problem text)
LANGUAGE sql STABLE AS $$
SELECT r.session_id, r.seq, fault.problem
FROM (
    SELECT *,
           lag(seq, 1, 0::bigint) OVER in_order AS seq_before,
           lag(hash) OVER in_order AS hash_before,
           lag(chain_hash, 1, '') OVER (PARTITION BY session_id, entry IS NULL ORDER BY seq) AS chain_hash_before
    FROM (
        SELECT session_id, seq, recorded_at, request_id, nonce_digest, previous, chain_hash, hash, receipt, entry,
               encode(sha256(change), 'hex') AS change_digest, encode(sha256(payload), 'hex') AS payload_digest
        FROM guardian.records
        WHERE $1 IS NULL OR session_id = $1
        OFFSET 0
    ) stored
    WINDOW in_order AS (PARTITION BY session_id ORDER BY seq)
) r,
LATERAL (SELECT guardian.as_json(r.receipt) AS j OFFSET 0) parsed,
LATERAL (SELECT jsonb_typeof(j) IS NOT DISTINCT FROM 'object' AS readable) form,
LATERAL (VALUES
    (1, r.seq::numeric - 1 <> seq_before, 'a record before it is missing'),
    (2, sha256(r.receipt) <> r.hash, 'the receipt does not match its hash'),
    (3, NOT readable, 'the receipt cannot be read'),
    (4, readable AND (j ->> 'session_id', j -> 'seq') IS DISTINCT FROM
                     (replace(replace(r.session_id, '␛', '␛␛'), '␀', '␛␀'), to_jsonb(r.seq)),
        'the receipt belongs to another record'),
    (5, readable AND j ->> 'previous' IS DISTINCT FROM encode(hash_before, 'hex'),
        'the receipt does not follow the one before it'),
    (6, readable AND j ->> 'chain_hash' IS DISTINCT FROM encode(sha256(r.entry || coalesce(chain_hash_before, '')), 'hex'),
        'the ACS entry does not match the receipt'),
    (7, readable AND j ->> 'change_digest' IS DISTINCT FROM r.change_digest,
        'the state change does not match the receipt'),
    (8, readable AND r.payload_digest <> coalesce(j ->> 'payload_digest', ''),
        'the payload does not match the receipt'),
    (9, readable AND (j ->> 'previous', j ->> 'chain_hash', j ->> 'request_id', j ->> 'nonce_digest', j ->> 'time') IS DISTINCT FROM (
            encode(r.previous, 'hex'), encode(r.chain_hash, 'hex'), r.request_id, encode(r.nonce_digest, 'hex'),
            rtrim(rtrim(to_char(r.recorded_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z'),
        'an indexed column does not match the receipt')
) fault (n, found, problem)
WHERE fault.found
ORDER BY r.session_id, r.seq, fault.n
$$;

-- What spans sessions. A row changes only in the transaction of a record.
CREATE TABLE guardian.claims (
    kind  text COLLATE "C" NOT NULL,
    name  text COLLATE "C" NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (kind, name)
);

-- Each ask, for listing and finding it. What decides a call is the session's
-- records; this follows them in their transactions.
CREATE TABLE guardian.asks (
    id          text COLLATE "C" PRIMARY KEY,
    session_id  text COLLATE "C" NOT NULL,
    seq         bigint NOT NULL,
    state       text NOT NULL,
    asked_at    timestamptz NOT NULL,
    expires_at  timestamptz NOT NULL,
    answered_at timestamptz,
    approver    text NOT NULL DEFAULT '',
    reason      text NOT NULL DEFAULT '',
    -- When a webhook is next due, or NULL.
    announce_at timestamptz,
    attempts    integer NOT NULL DEFAULT 0
);
CREATE INDEX asks_time ON guardian.asks (asked_at, id);
CREATE INDEX asks_pending ON guardian.asks (expires_at) WHERE state = 'pending';
CREATE INDEX asks_due ON guardian.asks (announce_at) WHERE announce_at IS NOT NULL;

CREATE VIEW guardian.approvals AS
SELECT a.id, a.session_id, a.seq, d.request_id, d.agent_id, d.tool, d.target, d.reasoning,
       CASE WHEN a.state IN ('pending', 'approved') AND a.expires_at <= now() THEN 'expired' ELSE a.state END AS state,
       a.asked_at, a.expires_at, a.answered_at, nullif(a.approver, '') AS approver, nullif(a.reason, '') AS reason
FROM guardian.asks a JOIN guardian.decisions d USING (session_id, seq);

-- One bucket of a limit. Amounts are exact decimals, as text, and used is the
-- sum of the bucket's charges.
CREATE TABLE guardian.budgets (
    name      text COLLATE "C" PRIMARY KEY,
    rule      text NOT NULL,
    bucket    text NOT NULL,
    used      text NOT NULL,
    most      text NOT NULL,
    window_ms bigint NOT NULL
);

CREATE TABLE guardian.charges (
    budget     text COLLATE "C" NOT NULL,
    charged_at timestamptz NOT NULL,
    amount     text NOT NULL,
    session_id text COLLATE "C" NOT NULL,
    request_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (session_id, request_id, budget)
);
CREATE INDEX charges_time ON guardian.charges (budget, charged_at);

-- The call that holds each idempotency key.
CREATE TABLE guardian.reservations (
    name             text COLLATE "C" PRIMARY KEY,
    rule             text NOT NULL,
    label            text NOT NULL,
    state            text NOT NULL,
    reserved_at      timestamptz NOT NULL,
    session_id       text COLLATE "C" NOT NULL,
    request_id       text COLLATE "C" NOT NULL,
    arguments_digest text NOT NULL
);
CREATE INDEX reservations_call ON guardian.reservations (session_id, request_id);
CREATE INDEX reservations_open ON guardian.reservations (name) WHERE state IN ('reserved', 'uncertain');

-- Where the effects of each call are, in the streams of their sinks.
CREATE TABLE guardian.call_effects (
    session_id text COLLATE "C" NOT NULL,
    request_id text COLLATE "C" NOT NULL,
    stream     text COLLATE "C" NOT NULL,
    seq        bigint NOT NULL,
    PRIMARY KEY (session_id, request_id, stream, seq)
);

CREATE TABLE guardian.tokens (
    name       text COLLATE "C" PRIMARY KEY,
    role       text NOT NULL,
    hash       bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    revoked_at timestamptz
);

-- What each MCP server's tools, command and version are held to. The
-- definitions are canonical JSON.
CREATE TABLE guardian.pins (
    id            text COLLATE "C" PRIMARY KEY,
    holder        text COLLATE "C" NOT NULL,
    server        text COLLATE "C" NOT NULL,
    kind          text COLLATE "C" NOT NULL,
    tool          text COLLATE "C" NOT NULL,
    state         text NOT NULL,
    pinned_digest text NOT NULL,
    pinned        text NOT NULL,
    seen_digest   text NOT NULL,
    seen          text NOT NULL,
    seen_at       timestamptz NOT NULL,
    findings      text NOT NULL,
    approver      text NOT NULL
);
CREATE INDEX pins_server ON guardian.pins (holder, server, kind, tool, id);
