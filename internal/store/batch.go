package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	maxBatch      = 256
	maxBatchBytes = 4 << 20
	flushTimeout  = 5 * time.Second
	// growth is how many times larger than those under way a batch must be to join them.
	growth = 4
	// maxWait is the longest that a record waits for others while a flusher is free.
	maxWait = 10 * time.Millisecond
)

var errClosed = errors.New("the store is closed")

// A batcher commits concurrent inserts together. With no flush under way a
// record goes at once. Otherwise it waits for that flush to end, or until far more
// are waiting than are being flushed. So on a quick disk batches grow with the
// load, which saves processor time, and on a slow one their flushes overlap.
type batcher struct {
	db       database
	recovery *Recovery
	flushes  sync.WaitGroup

	mu       sync.Mutex
	waiting  []*insertion // waiting has the oldest first.
	running  int          // running counts the flushes under way.
	inFlight int          // inFlight counts the records in them.
	overdue  *time.Timer  // overdue runs while records wait and a flusher is free.
	closed   bool
}

type insertion struct {
	record auditchain.Record
	done   chan struct{} // done is closed once the fields below are set.

	inserted bool
	err      error
}

func (b *batcher) insert(ctx context.Context, r auditchain.Record) (inserted bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	in := &insertion{record: r, done: make(chan struct{})}
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return false, errClosed
	}
	b.waiting = append(b.waiting, in)
	batch := b.take(false)
	b.mu.Unlock()

	if len(batch) == 1 && batch[0] == in && b.db.Interruptible() {
		b.flush(ctx, batch) // sooner than another goroutine could be woken for it
	} else {
		b.start(batch)
	}
	select {
	case <-in.done:
		return in.inserted, in.err
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(other *insertion) bool { return other == in })
	return false, ctx.Err()
}

// take returns the next batch if it is due, which the caller must then flush. It
// has at most one record of a session. The caller holds mu.
func (b *batcher) take(overdue bool) (batch []*insertion) {
	due := overdue || len(b.waiting) > min(growth*b.inFlight, maxBatch)
	if due && len(b.waiting) > 0 && b.running < b.db.Flushers() {
		size, sessions := 0, make(map[string]bool, min(len(b.waiting), maxBatch))
		b.waiting = slices.DeleteFunc(b.waiting, func(in *insertion) bool {
			if len(batch) == maxBatch || size >= maxBatchBytes || sessions[in.record.SessionID] {
				return false
			}
			batch, sessions[in.record.SessionID] = append(batch, in), true
			size += len(in.record.Payload) + len(in.record.Change)
			return true
		})
		b.running, b.inFlight = b.running+1, b.inFlight+len(batch)
		b.flushes.Add(1)
	}
	switch {
	case len(b.waiting) == 0 && b.overdue != nil:
		b.overdue.Stop()
		b.overdue = nil
	case len(b.waiting) > 0 && b.overdue == nil && b.running < b.db.Flushers():
		b.overdue = time.AfterFunc(maxWait, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.overdue = nil
			b.start(b.take(true))
		})
	}
	return batch
}

func (b *batcher) start(batch []*insertion) {
	if batch != nil {
		go b.flush(context.Background(), batch)
	}
}

func (b *batcher) flush(ctx context.Context, batch []*insertion) {
	defer b.flushes.Done()
	// They go in by session, so that two replicas cannot deadlock.
	slices.SortFunc(batch, func(x, y *insertion) int { return strings.Compare(x.record.SessionID, y.record.SessionID) })
	records := make([]auditchain.Record, len(batch))
	for i, in := range batch {
		records[i] = in.record
	}
	if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > flushTimeout {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, flushTimeout)
		defer cancel()
	}
	required := b.recovery.precondition()
	inserted, err := b.db.Insert(ctx, records, required)
	if err == nil && len(inserted) > 0 {
		i := slices.IndexFunc(records, func(r auditchain.Record) bool { return r.SessionID == inserted[0] })
		b.recovery.committed(&records[i], required)
	}

	b.mu.Lock()
	b.running, b.inFlight = b.running-1, b.inFlight-len(batch)
	next := b.take(false)
	b.mu.Unlock()
	for _, in := range batch {
		in.inserted, in.err = err == nil && slices.Contains(inserted, in.record.SessionID), err
		close(in.done)
	}
	b.start(next) // the goroutine that is started last runs first
}

// stop refuses further records, and returns once the others are flushed.
func (b *batcher) stop() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.flushes.Wait()
}
