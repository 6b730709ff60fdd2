package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/guardian/guardian/pkg/auditchain"
)

// A filter builds a WHERE clause and its arguments.
type filter struct{ args []any }

func (f *filter) arg(value any) string {
	f.args = append(f.args, value)
	return fmt.Sprint("$", len(f.args))
}

func (f *filter) session(s Selection) string {
	if s.Session == "" {
		return `true`
	}
	return `session_id = ` + f.arg(s.Session)
}

// during returns "" for all of time.
func (f *filter) during(s Selection) (clause string) {
	if !s.Since.IsZero() {
		clause += ` AND recorded_at >= ` + f.arg(timeArg(s.Since))
	}
	if !s.Until.IsZero() {
		clause += ` AND recorded_at < ` + f.arg(timeArg(s.Until))
	}
	return clause
}

// Extract yields the selected records themselves, in the order of their IDs, or
// only those of one request. So that the clocks of replicas cannot put a gap in
// a session, it takes everything from the first record in the time to the last.
func (c conn) Extract(ctx context.Context, s Selection, requestID string) iter.Seq2[Row, error] {
	var f filter
	where := f.session(s)
	if during := f.during(s); during != "" {
		within := ` FROM guardian.records WHERE ` + where + during
		where += ` AND id BETWEEN (SELECT min(id)` + within + `) AND (SELECT max(id)` + within + `)`
	}
	if requestID != "" {
		where += ` AND lower(request_id) = ` + f.arg(strings.ToLower(requestID))
	}
	return each(ctx, c, scanRow, withPayloads+`WHERE `+where+` ORDER BY id`, f.args...)
}

// HeadBefore returns the head of a session as it was before the record seq.
func (c conn) HeadBefore(ctx context.Context, session string, seq int64) (auditchain.Head, error) {
	head := auditchain.Head{SessionID: session}
	const last = ` FROM guardian.records WHERE session_id = $1 AND seq < $2`
	err := c.row(ctx, `SELECT seq, hash, (SELECT chain_hash`+last+` AND chain_hash IS NOT NULL ORDER BY seq DESC LIMIT 1)`+last+` ORDER BY seq DESC LIMIT 1`,
		session, seq).Scan(&head.Seq, (*hashColumn)(&head.Hash), (*hashColumn)(&head.ChainHash))
	if errors.Is(err, sql.ErrNoRows) {
		return head, nil
	}
	return head, err
}
