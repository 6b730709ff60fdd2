package store

import (
	"context"
	"database/sql"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/guardian/guardian/pkg/auditchain"
)

// Newest is the ID or seq that stands after every other.
const Newest = math.MaxInt64

// A Row is a record with its place among the records of all sessions.
type Row struct {
	ID int64 // ID rises with each record, but has gaps.
	auditchain.Record
}

// selectRows lacks only the last column, which is the payload or NULL.
const selectRows = `
	SELECT id, session_id, seq, recorded_at, coalesce(request_id, ''), nonce_digest, previous,
		chain_hash, hash, receipt, entry, change, details, person, `

const (
	withPayloads    = selectRows + `payload FROM guardian.records `
	withoutPayloads = selectRows + `NULL FROM guardian.records `
	selectLastID    = `SELECT coalesce(max(id), 0) FROM guardian.records`
)

func scanRow(rows *sql.Rows) (r Row, err error) {
	err = rows.Scan(&r.ID, &r.SessionID, &r.Seq, (*timeColumn)(&r.Time), &r.RequestID,
		(*hashColumn)(&r.NonceDigest), (*hashColumn)(&r.Previous), (*hashColumn)(&r.ChainHash),
		(*hashColumn)(&r.Hash), &r.Receipt, &r.Entry, &r.Change, &r.Details, &r.User, &r.Payload)
	return r, err
}

// A Brief is a receipt with the ID of its record. Of a receipt that cannot be
// read it has only the session, the seq and the time.
type Brief struct {
	ID int64
	*auditchain.Receipt
}

const selectBriefs = `SELECT id, session_id, seq, recorded_at, receipt, details, person FROM guardian.records `

func scanBrief(rows *sql.Rows) (Brief, error) {
	var r Row
	err := rows.Scan(&r.ID, &r.SessionID, &r.Seq, (*timeColumn)(&r.Time), &r.Receipt, &r.Details, &r.User)
	return r.Brief(), err
}

// Brief reads the receipt of r.
func (r Row) Brief() Brief {
	receipt, err := r.Read()
	if err != nil {
		receipt = new(auditchain.Receipt)
	}
	receipt.SessionID, receipt.Seq, receipt.Time = r.SessionID, r.Seq, r.Time
	return Brief{r.ID, receipt}
}

const selectReceipts = `SELECT receipt, details, person FROM guardian.records `

// scanReceipt fails on a receipt that cannot be read.
func scanReceipt(rows *sql.Rows) (*auditchain.Receipt, error) {
	var r auditchain.Record
	if err := rows.Scan(&r.Receipt, &r.Details, &r.User); err != nil {
		return nil, err
	}
	return r.Read()
}

// Find returns the receipt of a session's request, or nil if there is none.
func (s *Store) Find(ctx context.Context, session, requestID string) (*auditchain.Receipt, error) {
	const query = selectReceipts + `WHERE session_id = $1 AND lower(request_id) = $2`
	found, err := first(ctx, s.conn, scanReceipt, query, session, strings.ToLower(requestID))
	if found == nil {
		return nil, err
	}
	return *found, nil
}

// FindAnywhere returns the receipts of a request id in up to limit sessions.
func (s *Store) FindAnywhere(ctx context.Context, requestID string, limit int) ([]*auditchain.Receipt, error) {
	const query = selectReceipts + `WHERE lower(request_id) = $1 LIMIT $2`
	return collect(ctx, s.conn, scanReceipt, query, strings.ToLower(requestID), limit)
}

// Since yields the records of a session from seq onwards, without payloads.
func (s *Store) Since(ctx context.Context, session string, seq int64) iter.Seq2[Row, error] {
	return s.Browser.Records(ctx, session, seq-1, Newest, false)
}

// Records yields the records of a session with after < seq <= through.
func (b Browser) Records(
	ctx context.Context, session string, after, through int64, payloads bool,
) iter.Seq2[Row, error] {
	query := withoutPayloads
	if payloads {
		query = withPayloads
	}
	query += `WHERE session_id = $1 AND seq > $2 AND seq <= $3 ORDER BY seq`
	return each(ctx, b.c, scanRow, query, textArg(session), after, through)
}

// Record returns one record with its payload, or nil.
func (b Browser) Record(ctx context.Context, session string, seq int64) (*Row, error) {
	return first(ctx, b.c, scanRow, withPayloads+`WHERE session_id = $1 AND seq = $2`, textArg(session), seq)
}

// Preceding returns up to n receipts of a session from before seq, the latest first.
func (b Browser) Preceding(ctx context.Context, session string, seq int64, n int) ([]Brief, error) {
	const query = selectBriefs + `WHERE session_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3`
	return collect(ctx, b.c, scanBrief, query, textArg(session), seq, n)
}

// HeadBefore returns the head of a session as it was before the record seq.
func (s *Store) HeadBefore(ctx context.Context, session string, seq int64) (auditchain.Head, error) {
	const earlier, last = ` FROM guardian.records WHERE session_id = $1 AND seq < $2`, ` ORDER BY seq DESC LIMIT 1`
	const chainHash = `SELECT chain_hash` + earlier + ` AND chain_hash IS NOT NULL` + last
	head := auditchain.Head{SessionID: session}
	err := s.row(ctx, `SELECT seq, hash, (`+chainHash+`)`+earlier+last, session, seq).
		Scan(&head.Seq, (*hashColumn)(&head.Hash), (*hashColumn)(&head.ChainHash))
	return head, ignoreNoRows(err)
}

// OperatorEntries yields the records of a session that have an ACS entry but answer
// no request, as an extension of the Intent does. The index of requests finds them.
func (b Browser) OperatorEntries(ctx context.Context, session string) iter.Seq2[Row, error] {
	const where = `WHERE lower(request_id) IS NULL AND session_id = $1 AND entry IS NOT NULL`
	return each(ctx, b.c, scanRow, withoutPayloads+where, textArg(session))
}

// Between yields the last n of the records with after < ID <= through, without payloads.
func (s *Store) Between(ctx context.Context, after, through, n int64) iter.Seq2[Row, error] {
	const start = `SELECT id FROM guardian.records WHERE id > $1 AND id <= $2 ORDER BY id DESC LIMIT 1 OFFSET $3`
	const where = `WHERE id > coalesce((` + start + `), $1) AND id <= $2 ORDER BY id`
	return each(ctx, s.conn, scanRow, withoutPayloads+where, after, through, n)
}

// Settled returns an ID that covers every record committed so far, and at or
// below which no other can appear. The highest ID alone would not do: Postgres
// commits them out of order.
func (s *Store) Settled(ctx context.Context) (int64, error) {
	id, err := value[int64](ctx, s.conn, selectLastID)
	if err != nil {
		return 0, err
	}
	return id, s.db.AwaitWriters(ctx)
}

// A Selection picks the records of a session from Since up to Until. What is left
// zero picks all.
type Selection struct {
	Session      string
	Since, Until time.Time
}

// Covers reports whether t is in the selection's time.
func (s Selection) Covers(t time.Time) bool {
	return !t.Before(s.Since) && (s.Until.IsZero() || t.Before(s.Until))
}

// where returns the conditions of s on a record's session and on its time. The second
// is "" or starts with AND.
func (s Selection) where(args *arguments) (session, during string) {
	session = `true`
	if s.Session != "" {
		session = `session_id = ` + args.add(s.Session)
	}
	if !s.Since.IsZero() {
		during += ` AND recorded_at >= ` + args.add(timeArg(s.Since))
	}
	if !s.Until.IsZero() {
		during += ` AND recorded_at < ` + args.add(timeArg(s.Until))
	}
	return session, during
}

// A Query says which records [Store.Extract] yields. The zero Query is the whole log.
type Query struct {
	Selection
	// WholeSessions adds the other records of each session that has a selected one.
	WholeSessions bool
	// RequestID, if set, leaves out the records of other requests.
	RequestID string
}

// Extract yields records with their payloads, in the order of their IDs. So that the
// clocks of replicas cannot put a gap in a session, it takes everything from the first
// record in the selected time to the last.
func (s *Store) Extract(ctx context.Context, q Query) iter.Seq2[Row, error] {
	var args arguments
	where, during := q.where(&args)
	selected := ` FROM guardian.records WHERE ` + where + during
	if during != "" && q.WholeSessions {
		where += ` AND session_id IN (SELECT session_id` + selected + `)`
	} else if during != "" {
		where += ` AND id BETWEEN (SELECT min(id)` + selected + `) AND (SELECT max(id)` + selected + `)`
	}
	if q.RequestID != "" {
		where += ` AND lower(request_id) = ` + args.add(strings.ToLower(q.RequestID))
	}
	return each(ctx, s.conn, scanRow, withPayloads+`WHERE `+where+` ORDER BY id`, args...)
}
