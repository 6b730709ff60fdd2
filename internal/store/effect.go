package store

import (
	"context"
	"database/sql"
	"strings"

	"github.com/guardian/guardian/pkg/auditchain"
)

// EffectOf is a [Write] that lists a record of a sink's stream under a call.
type EffectOf struct {
	SessionID, RequestID string // of the call; either may be ""
	Stream               string
	Seq                  int64
}

func (e EffectOf) row() string { return "effect" }

func (e EffectOf) apply(ctx context.Context, c conn) error {
	return c.exec(ctx, `INSERT INTO guardian.call_effects VALUES ($1, $2, $3, $4)`, e.SessionID, e.RequestID, e.Stream, e.Seq)
}

func scanReceipt(rows *sql.Rows) (*auditchain.Receipt, error) {
	var r auditchain.Record
	if err := rows.Scan(&r.Receipt, &r.Details, &r.User); err != nil {
		return nil, err
	}
	return r.Read()
}

// FindAnywhere returns the receipts of a request id in at most so many sessions.
func (c conn) FindAnywhere(ctx context.Context, requestID string, most int) ([]*auditchain.Receipt, error) {
	return collect(ctx, c, scanReceipt, `SELECT receipt, details, person FROM guardian.records WHERE lower(request_id) = $1 LIMIT $2`, strings.ToLower(requestID), most)
}

// Effects returns at most so many effects of a session, the oldest first: those of
// its calls with after < seq <= through, and those that name no record of it.
func (c conn) Effects(ctx context.Context, session string, after, through int64, most int) ([]*auditchain.Receipt, error) {
	return collect(ctx, c, scanReceipt, `
		SELECT r.receipt, r.details, r.person FROM guardian.call_effects e
		JOIN guardian.records r ON r.session_id = e.stream AND r.seq = e.seq
		LEFT JOIN guardian.records c ON c.session_id = e.session_id AND lower(c.request_id) = e.request_id
		WHERE e.session_id = $1 AND (c.seq IS NULL OR c.seq > $2 AND c.seq <= $3) ORDER BY r.id LIMIT $4`, session, after, through, most)
}
