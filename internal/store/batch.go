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
)

var errClosed = errors.New("the store is closed")

// A batcher commits concurrent inserts together. It has no timer: a flusher
// takes whatever arrived while it was busy, so a lone record never waits.
type batcher struct {
	db database
	// queue is unbuffered. Its waiting senders are the queue, so one that gives
	// up leaves nothing behind.
	queue    chan insertion
	closed   chan struct{}
	stop     func()
	flushers sync.WaitGroup
}

type insertion struct {
	record auditchain.Record
	done   chan<- outcome
}

type outcome struct {
	inserted bool
	err      error
}

func startBatcher(db database) *batcher {
	b := &batcher{db: db, queue: make(chan insertion), closed: make(chan struct{})}
	b.stop = sync.OnceFunc(func() {
		close(b.closed)
		b.flushers.Wait()
	})
	for range db.Flushers() {
		b.flushers.Go(b.run)
	}
	return b
}

func (b *batcher) insert(ctx context.Context, r auditchain.Record) (inserted bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	done := make(chan outcome, 1)
	select {
	case b.queue <- insertion{r, done}:
	case <-b.closed:
		return false, errClosed
	case <-ctx.Done():
		return false, ctx.Err()
	}
	select {
	case o := <-done:
		return o.inserted, o.err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (b *batcher) run() {
	for {
		select {
		case first := <-b.queue:
			for batch := b.gather(first); len(batch) > 0; {
				batch = b.flush(batch)
			}
		case <-b.closed:
			return
		}
	}
}

func (b *batcher) gather(first insertion) []insertion {
	batch := []insertion{first}
	for size := 0; len(batch) < maxBatch && size < maxBatchBytes; {
		select {
		case next := <-b.queue:
			batch = append(batch, next)
			size += len(next.record.Payload) + len(next.record.Change)
		default:
			return batch
		}
	}
	return batch
}

// flush commits the first record of each session in batch, and returns the
// others. They go in by session, so that two replicas cannot deadlock.
func (b *batcher) flush(batch []insertion) (rest []insertion) {
	slices.SortStableFunc(batch, func(x, y insertion) int { return strings.Compare(x.record.SessionID, y.record.SessionID) })
	records := make([]auditchain.Record, 0, len(batch))
	waiting := make(map[string]chan<- outcome, len(batch))
	for _, in := range batch {
		if waiting[in.record.SessionID] != nil {
			rest = append(rest, in)
			continue
		}
		waiting[in.record.SessionID] = in.done
		records = append(records, in.record)
	}

	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	inserted, err := b.db.Insert(ctx, nil, records)
	if err == nil {
		for _, session := range inserted {
			waiting[session] <- outcome{inserted: true}
			delete(waiting, session)
		}
	}
	for _, done := range waiting {
		done <- outcome{err: err}
	}
	return rest
}
