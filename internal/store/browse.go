package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

// A Browser has the queries of people who browse: the console and the admin API. Each
// reads a page at a time, so none can delay a decision. They are in the files of their nouns.
type Browser struct{ c conn }

// A Page picks part of a list.
type Page struct {
	After string // After is the cursor of the item before, or "" to start.
	Limit int
}

// ErrCursor is a cursor that no list gave.
var ErrCursor = errors.New("the cursor is not one that this list gave; start again without it")

const (
	// clockSlack is how far the order of IDs may differ from that of replicas' clocks.
	clockSlack = 5 * time.Second
	// briefsAtOnce is how many receipts one query of [backwards] reads.
	briefsAtOnce = 500
)

// Latest yields the receipts of all sessions from the ID through backwards, until
// they are older than since.
func (b Browser) Latest(ctx context.Context, through int64, since time.Time) iter.Seq2[Brief, error] {
	return backwards(ctx, b.c, selectBriefs+`WHERE id <= $1 ORDER BY id DESC LIMIT $2`, through, since)
}

// backwards repeats a query for the last $2 receipts up to the ID $1, until they are
// older than since. It holds no connection while its caller runs, so that the caller
// may query too, and no decision has to wait for it.
func backwards(
	ctx context.Context, c conn, query string, through int64, since time.Time, args ...any,
) iter.Seq2[Brief, error] {
	return func(yield func(Brief, error) bool) {
		for {
			briefs, err := collect(ctx, c, scanBrief, query, append([]any{through, briefsAtOnce}, args...)...)
			if err != nil {
				yield(Brief{}, err)
			}
			for _, b := range briefs {
				if b.Time.Before(since.Add(-clockSlack)) || !yield(b, nil) {
					return
				}
				through = b.ID - 1
			}
			if len(briefs) < briefsAtOnce {
				return
			}
		}
	}
}

// lastBefore returns an ID that covers the records from before t, or all for the
// zero time. It bisects, because Postgres has no index that orders them by time.
func (c conn) lastBefore(ctx context.Context, t time.Time) (int64, error) {
	const timeAt = `SELECT recorded_at FROM guardian.records WHERE id >= $1 ORDER BY id LIMIT 1`
	high, err := value[int64](ctx, c, selectLastID)
	for low := int64(0); low < high && err == nil && !t.IsZero(); {
		middle := (low + high + 1) / 2
		var at timeColumn
		at, err = value[timeColumn](ctx, c, timeAt, middle)
		if time.Time(at).Before(t.Add(clockSlack)) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return high, err
}

// A Backlog counts what waits for a person.
type Backlog struct{ Asks, Pins, Calls int }

// Backlog counts the pending approvals, held pins and uncertain calls, each up to limit.
func (b Browser) Backlog(ctx context.Context, now time.Time, limit int) (n Backlog, err error) {
	const query = `SELECT
		(SELECT count(*) FROM (SELECT 1 FROM guardian.asks a WHERE ` + isPending + ` LIMIT $3) found),
		(SELECT count(*) FROM (SELECT 1 FROM guardian.pins WHERE state <> 'pinned' LIMIT $3) found),
		(SELECT count(*) FROM (SELECT 1 FROM guardian.reservations
			WHERE ` + isUnsettled + ` AND (state = 'uncertain' OR reserved_at <= $2) LIMIT $3) found)`
	err = b.c.row(ctx, query, timeArg(now), overdue(now), limit).Scan(&n.Asks, &n.Pins, &n.Calls)
	return n, err
}
