package store

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/guardian/guardian/pkg/auditchain"
)

// The queries in this file are for people who browse. None costs more as the log grows.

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

// Records yields the records of a session with after < seq <= through.
func (c conn) Records(ctx context.Context, session string, after, through int64, payloads bool) iter.Seq2[Row, error] {
	query := withoutPayloads
	if payloads {
		query = withPayloads
	}
	return each(ctx, c, scanRow, query+`WHERE session_id = $1 AND seq > $2 AND seq <= $3 ORDER BY seq`, textArg(session), after, through)
}

// Record returns one record with its payload, or nil.
func (c conn) Record(ctx context.Context, session string, seq int64) (*Row, error) {
	return first(ctx, c, scanRow, withPayloads+`WHERE session_id = $1 AND seq = $2`, textArg(session), seq)
}

// Preceding returns up to n receipts of a session from before seq, the latest first.
func (c conn) Preceding(ctx context.Context, session string, seq int64, n int) ([]Brief, error) {
	return collect(ctx, c, scanBrief, selectBriefs+`WHERE session_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3`, textArg(session), seq, n)
}

// clockSlack is how far the order of IDs may differ from that of replicas' clocks.
const clockSlack = 5 * time.Second

// Latest yields the receipts of all sessions from the ID through backwards, until
// they are older than since. It holds no connection while its caller runs, so
// that one may query, and no decision has to wait for it.
func (c conn) Latest(ctx context.Context, through int64, since time.Time) iter.Seq2[Brief, error] {
	const batch = 500
	return func(yield func(Brief, error) bool) {
		for {
			briefs, err := collect(ctx, c, scanBrief, selectBriefs+`WHERE id <= $1 ORDER BY id DESC LIMIT $2`, through, batch)
			if err != nil {
				yield(Brief{}, err)
			}
			for _, b := range briefs {
				if b.Time.Before(since.Add(-clockSlack)) || !yield(b, nil) {
					return
				}
				through = b.ID - 1
			}
			if len(briefs) < batch {
				return
			}
		}
	}
}

// lastBefore returns an ID that covers the records from before t, or all for the
// zero time. It bisects, because Postgres has no index that orders them by time.
func (c conn) lastBefore(ctx context.Context, t time.Time) (high int64, err error) {
	err = c.row(ctx, `SELECT coalesce(max(id), 0) FROM guardian.records`).Scan(&high)
	for low := int64(0); low < high && err == nil && !t.IsZero(); {
		middle := (low + high + 1) / 2
		var at time.Time
		err = c.row(ctx, `SELECT recorded_at FROM guardian.records WHERE id >= $1 ORDER BY id LIMIT 1`, middle).Scan((*timeColumn)(&at))
		if at.Before(t.Add(clockSlack)) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return high, err
}

// Newest is the ID or seq that stands after every other.
const Newest = math.MaxInt64

// ApprovalCounts counts the latest n approvals since a time, by their state now.
// Those that were granted and then expired count as [Approved].
func (c conn) ApprovalCounts(ctx context.Context, since, now time.Time, n int) (map[ApprovalState]int, error) {
	scan := func(rows *sql.Rows) (state ApprovalState, err error) {
		var answered bool
		if err = rows.Scan(&state, &answered); state == Expired && answered {
			state = Approved
		}
		return state, err
	}
	states, err := collect(ctx, c, scan, `SELECT `+stateNow+`, answered_at IS NOT NULL FROM guardian.asks a WHERE asked_at >= $2 ORDER BY asked_at DESC LIMIT $3`,
		timeArg(now), timeArg(since), n)
	counts := map[ApprovalState]int{}
	for _, state := range states {
		counts[state]++
	}
	return counts, err
}

// A Backlog counts what waits for a person.
type Backlog struct{ Asks, Pins, Calls int }

// Backlog counts the pending approvals, held pins and uncertain calls, each up to most.
func (c conn) Backlog(ctx context.Context, now time.Time, most int) (b Backlog, err error) {
	count := func(rows string) string { return `(SELECT count(*) FROM (SELECT 1 FROM ` + rows + ` LIMIT $3) found)` }
	query := `SELECT ` +
		count(`guardian.asks a WHERE `+isPending) + `, ` +
		count(`guardian.pins WHERE state <> 'pinned'`) + `, ` +
		count(`guardian.reservations WHERE state IN ('reserved', 'uncertain') AND (state = 'uncertain' OR reserved_at <= $2)`)
	err = c.row(ctx, query, timeArg(now), timeArg(now.Add(-resultPatience)), most).Scan(&b.Asks, &b.Pins, &b.Calls)
	return b, err
}

// ApprovalsByID returns those of a few approvals that exist, without their params.
func (c conn) ApprovalsByID(ctx context.Context, ids []string, now time.Time) ([]Approval, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	args, places := []any{timeArg(now)}, make([]string, len(ids))
	for i, id := range ids {
		args, places[i] = append(args, textArg(id)), fmt.Sprint("$", i+2)
	}
	return collect(ctx, c, scanApproval, selectApprovals("NULL")+`WHERE a.id IN (`+strings.Join(places, ",")+`)`, args...)
}

// OperatorEntries yields the records of a session that have an ACS entry but answer
// no request, as an extension of the Intent does. The index of requests finds them.
func (c conn) OperatorEntries(ctx context.Context, session string) iter.Seq2[Row, error] {
	const where = `WHERE lower(request_id) IS NULL AND session_id = $1 AND entry IS NOT NULL`
	return each(ctx, c, scanRow, withoutPayloads+where, textArg(session))
}
