-- A record's target, and what quotes it, are in details. Its user is in person.
-- The receipt holds their hashes, so both can be erased.
ALTER TABLE guardian.records ADD details bytea, ADD person bytea;
ALTER TABLE guardian.records ALTER details SET STATISTICS 0, ALTER person SET STATISTICS 0;

CREATE TRIGGER details_only_go BEFORE UPDATE OF details ON guardian.records
    FOR EACH ROW WHEN (NEW.details IS NOT NULL) EXECUTE FUNCTION guardian.refuse_change();
CREATE TRIGGER persons_only_go BEFORE UPDATE OF person ON guardian.records
    FOR EACH ROW WHEN (NEW.person IS NOT NULL) EXECUTE FUNCTION guardian.refuse_change();

CREATE FUNCTION guardian.erase_details() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.details := NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER with_payloads_details_go BEFORE UPDATE OF payload ON guardian.records
    FOR EACH ROW EXECUTE FUNCTION guardian.erase_details();

-- Snapshots are encrypted. Those in clear are made again from the records.
DELETE FROM guardian.snapshots;

-- An ask has the key that last sent it and, while it is pending, its whole target
-- and reasoning.
ALTER TABLE guardian.asks ADD key_id text COLLATE "C" NOT NULL DEFAULT '', ADD target text, ADD reasoning text;
ALTER TABLE guardian.asks ALTER target SET STATISTICS 0, ALTER reasoning SET STATISTICS 0, ALTER reason SET STATISTICS 0;
UPDATE guardian.asks a SET key_id = coalesce(guardian.as_json(r.receipt) ->> 'key_id', '')
FROM guardian.records r WHERE (r.session_id, r.seq) = (a.session_id, a.seq);
CREATE INDEX asks_open ON guardian.asks (id) WHERE target IS NOT NULL;

-- A charge has its own end, or NULL for none. One that is refunded does not count
-- in its budget, and stays in case its call turns out to have run.
ALTER TABLE guardian.charges ADD expires_at timestamptz, ADD refunded boolean NOT NULL DEFAULT false;
UPDATE guardian.charges c SET expires_at = charged_at + b.window_ms * interval '1 millisecond'
FROM guardian.budgets b WHERE b.name = c.budget AND b.window_ms > 0;
DROP INDEX guardian.charges_time;
CREATE INDEX charges_expiry ON guardian.charges (budget, expires_at);

-- Without these, a replica of the release before can record nothing, and so denies.
DROP FUNCTION guardian.append_record, guardian.append_records;

-- append_record inserts a record, and returns its session if it went in. It stays
-- out if its predecessor is not the expected one, or if its place, request id or
-- nonce is taken.
CREATE FUNCTION guardian.append_record(
    its_session text, its_seq bigint, its_time timestamptz, its_request text, its_nonce bytea,
    predecessor bytea, its_chain_hash bytea, its_hash bytea,
    its_receipt bytea, its_entry bytea, its_change bytea, its_payload bytea, its_details bytea, its_person bytea,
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
        previous, chain_hash, hash, receipt, entry, change, payload, details, person
    )
    SELECT its_session, its_seq, its_time, its_request, its_nonce,
           predecessor, its_chain_hash, its_hash, its_receipt, its_entry, its_change, its_payload, its_details, its_person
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
    receipts bytea[], entries bytea[], changes bytea[], payloads bytea[], all_details bytea[], persons bytea[]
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
        previous, chain_hash, hash, receipt, entry, change, payload, details, person
    )
    SELECT *
    FROM (
        -- In FROM, each unnest would first copy its whole array.
        SELECT unnest(session_ids), unnest(seqs), unnest(times), unnest(request_ids), unnest(nonce_digests),
               unnest(predecessors), unnest(chain_hashes), unnest(hashes),
               unnest(receipts), unnest(entries), unnest(changes), unnest(payloads), unnest(all_details), unnest(persons)
    ) AS n (session_id, seq, recorded_at, request_id, nonce_digest, previous)
    WHERE n.seq = 1
       OR n.previous = (SELECT hash FROM guardian.records WHERE session_id = n.session_id AND seq = n.seq - 1)
    ON CONFLICT DO NOTHING
    RETURNING inserted.session_id;
END $$;

-- as_members returns the members that details or person add to a receipt.
CREATE FUNCTION guardian.as_members(stored bytea) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    members jsonb := guardian.as_json(stored);
BEGIN
    RETURN CASE jsonb_typeof(members) WHEN 'object' THEN members - 'salt' ELSE '{}' END;
END $$;

CREATE OR REPLACE VIEW guardian.decisions AS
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
     LATERAL (SELECT guardian.as_json(r.receipt) || guardian.as_members(r.details) || guardian.as_members(r.person) AS j OFFSET 0) receipt
WHERE r.entry IS NOT NULL;

CREATE OR REPLACE VIEW guardian.receipts AS
SELECT r.id AS position,
       r.session_id,
       r.seq,
       j ->> 'kind' AS kind,
       r.request_id,
       j ->> 'method'   AS method,
       j ->> 'key_id'   AS key_id,
       j ->> 'agent_id' AS agent_id,
       (j || guardian.as_members(r.person)) ->> 'user_id' AS user_id,
       j ->> 'decision' AS decision,
       r.recorded_at,
       encode(r.hash, 'hex')       AS receipt_hash,
       j                           AS receipt,
       guardian.as_text(r.entry)   AS entry,
       guardian.as_text(r.payload) AS payload,
       nullif(guardian.as_members(r.details), '{}') AS details
FROM guardian.records r, LATERAL (SELECT guardian.as_json(r.receipt) AS j OFFSET 0) receipt;

-- The finding of an effect stands under its call, and has no seq in that session.
CREATE OR REPLACE VIEW guardian.findings AS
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
FROM guardian.receipts, jsonb_array_elements(guardian.as_array(coalesce(details -> 'findings', receipt -> 'findings'))) finding;

CREATE OR REPLACE VIEW guardian.effects AS
SELECT receipt #>> '{effect,sink}'            AS sink,
       receipt #>> '{effect,effect_id}'       AS effect_id,
       receipt #>> '{effect,call_session_id}' AS session_id,
       receipt ->> 'call_id'                  AS request_id,
       coalesce(details ->> 'operation', receipt ->> 'operation') AS operation,
       coalesce(details ->> 'target', receipt ->> 'target') AS target,
       receipt ->> 'arguments_digest'         AS arguments_digest,
       guardian.as_time(receipt #>> '{effect,observed_at}') AS observed_at,
       recorded_at,
       guardian.as_array(coalesce(details -> 'findings', receipt -> 'findings')) AS findings
FROM guardian.receipts
WHERE session_id < ' ' AND kind = 'effect';

CREATE OR REPLACE VIEW guardian.approvals AS
SELECT a.id, a.session_id, a.seq, d.request_id, d.agent_id, d.tool,
       CASE WHEN now.state = 'pending' AND a.target <> '' THEN a.target ELSE d.target END          AS target,
       CASE WHEN now.state = 'pending' AND a.reasoning <> '' THEN a.reasoning ELSE d.reasoning END AS reasoning,
       now.state,
       a.asked_at, a.expires_at, a.answered_at, nullif(a.approver, '') AS approver, nullif(a.reason, '') AS reason
FROM guardian.asks a JOIN guardian.decisions d USING (session_id, seq),
     LATERAL (SELECT CASE
         WHEN a.state = 'pending' AND EXISTS (SELECT FROM guardian.facts WHERE kind = 'revocation' AND name = a.key_id) THEN 'revoked'
         WHEN a.state IN ('pending', 'approved') AND a.expires_at <= now() THEN 'expired'
         ELSE a.state
     END AS state) now;

-- verify_chain recomputes both chains of one session, or of all, and returns a
-- row for each fault. It cannot see a cut tail, or a session that was rewritten
-- and hashed again: that takes a checkpoint.
CREATE OR REPLACE FUNCTION guardian.verify_chain(session_id text DEFAULT NULL)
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
               encode(sha256(change), 'hex') AS change_digest, encode(sha256(payload), 'hex') AS payload_digest,
               encode(sha256(details), 'hex') AS details_digest, encode(sha256(person), 'hex') AS user_digest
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
    (9, readable AND r.details_digest <> coalesce(j ->> 'details_digest', ''),
        'the details do not match the receipt'),
    (10, readable AND r.user_digest <> coalesce(j ->> 'user_digest', ''),
        'the user does not match the receipt'),
    (11, readable AND (j ->> 'previous', j ->> 'chain_hash', j ->> 'request_id', j ->> 'nonce_digest', j ->> 'time') IS DISTINCT FROM (
            encode(r.previous, 'hex'), encode(r.chain_hash, 'hex'), r.request_id, encode(r.nonce_digest, 'hex'),
            rtrim(rtrim(to_char(r.recorded_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z'),
        'an indexed column does not match the receipt')
) fault (n, found, problem)
WHERE fault.found
ORDER BY r.session_id, r.seq, fault.n
$$;

-- require fails unless the store is as a replica last found it: on the same run of the
-- server, with the same schema, with no loss reported, and with the marked records. A
-- replica calls it in the statement that appends, so no failover can come in between.
CREATE FUNCTION guardian.require(
    started text, schema_version bigint, its_epoch text, session_ids text[], seqs bigint[], hashes bytea[]
) RETURNS boolean
LANGUAGE plpgsql STRICT
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
DECLARE
    met boolean := extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text = started;
BEGIN
    met := met AND NOT EXISTS (SELECT FROM guardian.migrations WHERE version > schema_version)
               AND NOT EXISTS (SELECT FROM guardian.facts WHERE kind = 'reported_loss' AND name = its_epoch);
    FOR i IN 1 .. cardinality(seqs) LOOP
        met := met AND hashes[i] = (SELECT hash FROM guardian.records WHERE session_id = session_ids[i] AND seq = seqs[i]);
    END LOOP;
    IF met IS NOT TRUE THEN
        RAISE EXCEPTION 'the store is not as this replica last found it' USING ERRCODE = 'GU001';
    END IF;
    RETURN true;
END $$;

-- session_index has a row for each session, so that listing them reads no more records
-- than it shows. Only the trigger below writes it, and it holds nothing that is erased.
CREATE TABLE guardian.session_index (
    session_id  text COLLATE "C" PRIMARY KEY,
    -- These two are those of its first record.
    key_id      text COLLATE "C",
    agent_id    text COLLATE "C",
    -- That of its first record with a person. A record of version 1 has none.
    user_digest text COLLATE "C",
    ended       boolean NOT NULL,
    -- The id of one of its records, less than 4096 below that of its last. If it were
    -- the last one's, every step would have to write this row and its indexes.
    recent_id   bigint NOT NULL
);
CREATE INDEX session_index_recent ON guardian.session_index (recent_id, ended);

-- ends_session is true for a record that ends its session, false for a hello, which
-- opens it again, and otherwise NULL. It parses no other step's receipt.
CREATE FUNCTION guardian.ends_session(receipt bytea, entry bytea, change bytea) RETURNS boolean
LANGUAGE sql STABLE
RETURN CASE
    WHEN entry IS NULL THEN nullif(guardian.as_json(receipt) ->> 'kind' <> 'hello', true)
    WHEN position('"hook":"sessionEnd"'::bytea IN receipt) > 0 THEN nullif(guardian.as_json(change) -> 'end' = 'true', false)
END;

INSERT INTO guardian.session_index (session_id, key_id, agent_id, ended, recent_id)
SELECT s.session_id, j ->> 'key_id', j ->> 'agent_id', coalesce(ended_at > coalesce(opened_at, 0), false), last_id
FROM (
    SELECT session_id, min(id) AS first_id, max(id) AS last_id,
           max(seq) FILTER (WHERE ends) AS ended_at, max(seq) FILTER (WHERE NOT ends) AS opened_at
    FROM guardian.records, guardian.ends_session(receipt, entry, change) ends
    WHERE session_id >= ' '
    GROUP BY session_id
) s
JOIN guardian.records r ON r.id = s.first_id, guardian.as_json(r.receipt) j;

-- index_session runs as the owner, so the server's role needs no right to write the table.
CREATE FUNCTION guardian.index_session() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    ends boolean := guardian.ends_session(NEW.receipt, NEW.entry, NEW.change);
BEGIN
    -- Nearly every step stops here.
    PERFORM FROM guardian.session_index
    WHERE session_id = NEW.session_id AND NEW.id - recent_id < 4096 AND (NEW.person IS NULL OR user_digest IS NOT NULL);
    IF FOUND AND ends IS NULL THEN
        RETURN NULL;
    END IF;
    INSERT INTO guardian.session_index AS s (session_id, key_id, agent_id, user_digest, ended, recent_id)
    SELECT NEW.session_id, j ->> 'key_id', j ->> 'agent_id', j ->> 'user_digest', ends IS TRUE, NEW.id
    FROM guardian.as_json(NEW.receipt) j
    ON CONFLICT (session_id) DO UPDATE
    SET user_digest = coalesce(s.user_digest, excluded.user_digest), ended = coalesce(ends, s.ended), recent_id = NEW.id;
    RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION guardian.index_session FROM PUBLIC;

CREATE TRIGGER sessions_are_indexed AFTER INSERT ON guardian.records
    FOR EACH ROW WHEN (NEW.session_id >= ' ') EXECUTE FUNCTION guardian.index_session();
