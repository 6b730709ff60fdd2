package store

import (
	"context"

	"github.com/guardian/guardian/pkg/auditchain"
)

// EffectOf is a [Write] that lists a record of a sink's stream under a call.
type EffectOf struct {
	SessionID, RequestID string // These name the call. Either may be "".
	Stream               string
	Seq                  int64
}

func (e EffectOf) row() string { return "effect" }

func (e EffectOf) apply(ctx context.Context, c conn) error {
	const insert = `INSERT INTO guardian.call_effects (session_id, request_id, stream, seq) VALUES ($1, $2, $3, $4)`
	return c.exec(ctx, insert, e.SessionID, e.RequestID, e.Stream, e.Seq)
}

// Effects returns up to n effects of a session, the oldest first: those of
// its calls with after < seq <= through, and those that name no record of it.
func (b Browser) Effects(
	ctx context.Context, session string, after, through int64, n int,
) ([]*auditchain.Receipt, error) {
	return collect(ctx, b.c, scanReceipt, `
		SELECT r.receipt, r.details, r.person FROM guardian.call_effects e
		JOIN guardian.records r ON r.session_id = e.stream AND r.seq = e.seq
		LEFT JOIN guardian.records c ON c.session_id = e.session_id AND lower(c.request_id) = e.request_id
		WHERE e.session_id = $1 AND (c.seq IS NULL OR c.seq > $2 AND c.seq <= $3)
		ORDER BY r.id LIMIT $4`, session, after, through, n)
}
