package store

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/store/sqlite"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Row is a record with its place among the records of all sessions.
type Row struct {
	ID int64 // rises with each record, but has gaps
	auditchain.Record
}

// selectRows lacks only the last column, which is the payload or NULL.
const selectRows = `
	SELECT id, session_id, seq, recorded_at, coalesce(request_id, ''), nonce_digest, previous, chain_hash, hash,
		receipt, entry, change, details, person, `

const (
	withPayloads    = selectRows + `payload FROM guardian.records `
	withoutPayloads = selectRows + `NULL FROM guardian.records `
)

func scanRow(rows *sql.Rows) (r Row, err error) {
	err = rows.Scan(&r.ID, &r.SessionID, &r.Seq, (*timeColumn)(&r.Time), &r.RequestID,
		(*hashColumn)(&r.NonceDigest), (*hashColumn)(&r.Previous), (*hashColumn)(&r.ChainHash), (*hashColumn)(&r.Hash),
		&r.Receipt, &r.Entry, &r.Change, &r.Details, &r.User, &r.Payload)
	return r, err
}

// A column that is not what it should be reads as another value, not as an
// error, so that verification gets to name the record.
type (
	hashColumn auditchain.Hash
	timeColumn time.Time
)

func (h *hashColumn) Scan(src any) error {
	if raw, ok := src.([]byte); ok && len(raw) == len(h) {
		*h = hashColumn(raw)
	} else if src != nil {
		*h = hashColumn(auditchain.Sum(fmt.Append(nil, "not a hash: ", src)))
	}
	return nil
}

func (t *timeColumn) Scan(src any) error {
	value, _ := src.(time.Time)
	if text, ok := src.(string); ok {
		value, _ = time.Parse(time.RFC3339, text)
	}
	*t = timeColumn(value.UTC())
	return nil
}

// Since yields the records of a session from seq onwards, without payloads.
func (c conn) Since(ctx context.Context, session string, seq int64) iter.Seq2[Row, error] {
	return each(ctx, c, scanRow, withoutPayloads+`WHERE session_id = $1 AND seq >= $2 ORDER BY seq`, session, seq)
}

// Find returns the receipt of a session's request, or nil if there is none.
func (c conn) Find(ctx context.Context, session, requestID string) (*auditchain.Receipt, error) {
	for row, err := range each(ctx, c, scanRow, withoutPayloads+`WHERE session_id = $1 AND lower(request_id) = $2`, session, strings.ToLower(requestID)) {
		if err != nil {
			return nil, err
		}
		return row.Read()
	}
	return nil, nil
}

// BySession yields every record, one session after another.
func (c conn) BySession(ctx context.Context) iter.Seq2[Row, error] {
	return each(ctx, c, scanRow, withPayloads+`ORDER BY session_id, seq`)
}

// A Selection picks sessions: the one named, and those with a record from Since
// up to Until. What is left zero picks all.
type Selection struct {
	Session      string
	Since, Until time.Time
}

// Covers reports whether t is in the selection's time.
func (s Selection) Covers(t time.Time) bool {
	return !t.Before(s.Since) && (s.Until.IsZero() || t.Before(s.Until))
}

// InOrder yields the selected sessions whole, in the order of their records' IDs.
func (c conn) InOrder(ctx context.Context, s Selection) iter.Seq2[Row, error] {
	var f filter
	where := f.session(s)
	if during := f.during(s); during != "" {
		where += ` AND session_id IN (SELECT session_id FROM guardian.records WHERE true` + during + `)`
	}
	return each(ctx, c, scanRow, withPayloads+`WHERE `+where+` ORDER BY id`, f.args...)
}

// timeArg spells a time as both databases compare it.
func timeArg(t time.Time) string { return t.UTC().Format(sqlite.TimeLayout) }

// Between yields the records with after < ID <= through, without payloads.
func (c conn) Between(ctx context.Context, after, through int64) iter.Seq2[Row, error] {
	return each(ctx, c, scanRow, withoutPayloads+`WHERE id > $1 AND id <= $2 ORDER BY id`, after, through)
}

// Before returns the ID that precedes the last n records up to through.
func (c conn) Before(ctx context.Context, through int64, n int) (id int64, err error) {
	err = c.row(ctx, `SELECT coalesce((SELECT id FROM guardian.records WHERE id <= $1 ORDER BY id DESC LIMIT 1 OFFSET $2), 0)`, through, n).Scan(&id)
	return id, err
}

// Settled returns an ID that covers every record committed so far, and at or
// below which no other can appear. The highest ID alone would not do: Postgres
// commits them out of order.
func (s *Store) Settled(ctx context.Context) (id int64, err error) {
	if err := s.row(ctx, `SELECT coalesce(max(id), 0) FROM guardian.records`).Scan(&id); err != nil {
		return 0, err
	}
	return id, s.db.AwaitWriters(ctx)
}
