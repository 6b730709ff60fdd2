package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// An ApprovalState is how far an approval has come.
type ApprovalState string

// The states of an approval.
const (
	Pending         ApprovalState = "pending"
	Approved        ApprovalState = "approved" // and not yet used
	Used            ApprovalState = "used"
	Denied          ApprovalState = "denied"
	Expired         ApprovalState = "expired"
	ApprovedLocally ApprovalState = "approved_locally" // the client asked its own user
	RanUnapproved   ApprovalState = "ran_unapproved"   // the client ran the call, though nobody had answered
	Revoked         ApprovalState = "revoked"          // the key that asked was revoked before anybody answered
)

// ApprovalStates lists them all.
var ApprovalStates = []ApprovalState{Pending, Approved, Used, Denied, Expired, ApprovedLocally, RanUnapproved, Revoked}

// An Approval is an ask and what has become of it. As a [Write] it makes or
// updates its row.
type Approval struct {
	ID         string        `json:"id"`
	SessionID  string        `json:"session_id"`
	Seq        int64         `json:"seq"` // Seq is that of the ask.
	State      ApprovalState `json:"state"`
	AskedAt    time.Time     `json:"asked_at"`
	ExpiresAt  time.Time     `json:"expires_at"`
	AnsweredAt time.Time     `json:"answered_at,omitzero"`
	Approver   string        `json:"approver,omitempty"`
	Reason     string        `json:"reason,omitempty"` // Reason is the approver's.

	// The step that asks sets these.
	KeyID    string `json:"-"` // KeyID is that of the latest step that asked.
	Announce bool   `json:"-"` // Announce queues a new approval for the webhook.
	// Target and Reasoning are whole, where the record has them masked or clipped,
	// or lacks them. They are kept only while the approval is pending.
	Target, Reasoning string `json:"-"`

	// These are read from the record of the ask. While the approval is pending,
	// the receipt has the whole target and reasoning.
	Receipt *auditchain.Receipt `json:"ask,omitzero"`
	Params  acs.Value           `json:"params,omitzero"` // Lists leave Params out.
}

func (a Approval) row() string { return "ask " + a.ID }

func (a Approval) apply(ctx context.Context, c conn) error {
	var announce time.Time
	if a.Announce {
		announce = a.AskedAt
	}
	whilePending := func(text string) sql.NullString {
		return sql.NullString{String: textArg(text), Valid: a.State == Pending}
	}
	return c.exec(ctx, `
		INSERT INTO guardian.asks (
			id, session_id, seq, state, asked_at, expires_at, answered_at, approver, reason,
			announce_at, key_id, target, reasoning
		) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, expires_at = excluded.expires_at,
			answered_at = excluded.answered_at, approver = excluded.approver,
			reason = CASE WHEN asks.state = 'pending' THEN excluded.reason ELSE asks.reason END,
			key_id = coalesce(nullif(excluded.key_id, ''), asks.key_id),
			target = excluded.target, reasoning = excluded.reasoning`,
		a.ID, a.SessionID, a.Seq, a.State, timeArg(a.AskedAt), timeArg(a.ExpiresAt), optionalTime(a.AnsweredAt),
		textArg(a.Approver), textArg(a.Reason), optionalTime(announce), a.KeyID,
		whilePending(a.Target), whilePending(a.Reasoning))
}

// These expressions are about the approval a at the time $1.
const (
	keyRevoked = `EXISTS (SELECT 1 FROM guardian.facts WHERE kind = '` + string(Revocation) + `' AND name = a.key_id)`
	isPending  = `a.state = 'pending' AND a.expires_at > $1 AND NOT ` + keyRevoked
	stateNow   = `CASE WHEN a.state = 'pending' AND ` + keyRevoked + ` THEN 'revoked'
		WHEN a.state IN ('pending', 'approved') AND a.expires_at <= $1 THEN 'expired' ELSE a.state END`
)

func selectApprovals(payload string) string {
	return `SELECT a.id, session_id, seq, ` + stateNow + `, asked_at, expires_at, answered_at, approver, reason,
			key_id, target, reasoning, receipt, details, person, ` + payload + `
		FROM guardian.asks a JOIN guardian.records r USING (session_id, seq) `
}

func scanApproval(rows *sql.Rows) (a Approval, err error) {
	var ask auditchain.Record
	var target, reasoning sql.NullString
	err = rows.Scan(&a.ID, &a.SessionID, &a.Seq, &a.State,
		(*timeColumn)(&a.AskedAt), (*timeColumn)(&a.ExpiresAt), (*timeColumn)(&a.AnsweredAt),
		&a.Approver, &a.Reason, &a.KeyID, &target, &reasoning, &ask.Receipt, &ask.Details, &ask.User, &ask.Payload)
	if err != nil {
		return a, err
	}
	a.Params, _ = acs.Parse(ask.Payload) // it may have been erased
	a.Receipt, err = ask.Read()
	if err == nil && a.State == Pending && target.Valid {
		a.Receipt.Target, a.Receipt.Reasoning = target.String, reasoning.String
	}
	return a, err
}

// CloseLapsed removes the whole target and reasoning of the approvals that are over
// though nobody has answered them. It clears those of all closed ones from the files.
func (s *Store) CloseLapsed(ctx context.Context, now time.Time) error {
	const lapsed = `SELECT id FROM guardian.asks a WHERE target IS NOT NULL AND NOT (` + isPending + `)`
	const forget = `UPDATE guardian.asks SET target = NULL, reasoning = NULL WHERE id IN (` + lapsed + `)`
	found, err := value[bool](ctx, s.conn, `SELECT EXISTS (`+lapsed+`)`, timeArg(now))
	if found {
		err = s.writeOne(ctx, forget, timeArg(now))
	}
	return errors.Join(err, s.db.Scrub(ctx, false))
}

// Approval returns an approval as it stands now, or nil.
func (c conn) Approval(ctx context.Context, id string, now time.Time) (*Approval, error) {
	return first(ctx, c, scanApproval, selectApprovals("payload")+`WHERE a.id = $2`, timeArg(now), textArg(id))
}

// Approvals lists approvals, the newest first. An empty state or session stands
// for all. The cursor of an approval is its ID.
func (b Browser) Approvals(
	ctx context.Context, state ApprovalState, session string, page Page, now time.Time,
) ([]Approval, error) {
	where := `WHERE ($2 = '' OR ` + stateNow + ` = $2) AND ($3 = '' OR session_id = $3)
		AND ($4 = '' OR (asked_at, a.id) < (SELECT asked_at, id FROM guardian.asks WHERE id = $4))`
	if state == Pending {
		where += ` AND ` + isPending // for the index
	}
	return collect(ctx, b.c, scanApproval, selectApprovals("NULL")+where+` ORDER BY asked_at DESC, a.id DESC LIMIT $5`,
		timeArg(now), state, textArg(session), textArg(page.After), page.Limit)
}

// ApprovalsByID returns those of the named approvals that exist, without their params.
func (b Browser) ApprovalsByID(ctx context.Context, ids []string, now time.Time) ([]Approval, error) {
	return collectIn(ctx, b.c, scanApproval, selectApprovals("NULL")+`WHERE a.id IN`, ids, timeArg(now))
}

// ApprovalCounts counts the latest n approvals since a time, by their state now.
// Those that were granted and then expired count as [Approved].
func (b Browser) ApprovalCounts(ctx context.Context, since, now time.Time, n int) (map[ApprovalState]int, error) {
	const query = `
		SELECT CASE WHEN ` + stateNow + ` = 'expired' AND answered_at IS NOT NULL THEN 'approved'
			ELSE ` + stateNow + ` END
		FROM guardian.asks a WHERE asked_at >= $2 ORDER BY asked_at DESC LIMIT $3`
	states, err := collect(ctx, b.c, scanColumn[ApprovalState], query, timeArg(now), timeArg(since), n)
	counts := map[ApprovalState]int{}
	for _, state := range states {
		counts[state]++
	}
	return counts, err
}
