package loss

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
)

const (
	// interval is how often the waiting losses are tried, and a remote store is probed.
	interval = 200 * time.Millisecond
	// grace is how long other replicas get, after an outage, to record their losses.
	grace = 5 * interval
	// maxRecording is how many refused requests may wait for the record of their loss.
	maxRecording = 4
)

// A Keeper holds losses until they can be recorded. It is safe for concurrent use.
type Keeper struct {
	queue
	store      *store.Store
	log        *slog.Logger
	record     RecordFunc
	recording  chan struct{}
	lastOutage atomic.Int64 // when the store last failed, in Unix nanoseconds
}

// A RecordFunc has the waiting losses of a session recorded and removed.
type RecordFunc func(ctx context.Context, sessionID string) error

// NewKeeper returns a Keeper with the losses that wait in dir, which may be "" for none.
func NewKeeper(dir string, st *store.Store, log *slog.Logger, record RecordFunc) (*Keeper, error) {
	k := &Keeper{store: st, log: log, record: record, recording: make(chan struct{}, maxRecording)}
	k.dir, k.bySession = dir, map[string][]Loss{}
	if err := k.load(); err != nil {
		return nil, fmt.Errorf("reading the lost steps that wait to be recorded: %w", err)
	}
	return k, nil
}

// Add notes a loss. Unless the store is down, it records the loss before the client has
// its answer, and so before the client's next step reaches another replica.
func (k *Keeper) Add(ctx context.Context, l Loss, storeIsDown bool) {
	if !k.add(l) {
		k.log.Error("too many lost steps wait to be recorded, so this one is forgotten",
			"key_id", l.KeyID, "session_id", l.SessionID)
		return
	}
	if !storeIsDown {
		select {
		case k.recording <- struct{}{}:
			defer func() { <-k.recording }()
			if k.flush(ctx, l.SessionID) == nil {
				return
			}
		default:
			return // The store works, so [Keeper.Run] will soon do it.
		}
	}
	if err := k.save(l.SessionID); err != nil {
		k.log.Error("a lost step is kept in memory only", "session_id", l.SessionID, "cause", err)
	}
}

func (k *Keeper) flush(ctx context.Context, sessionID string) error {
	ctx, cancel := context.WithTimeout(ctx, grace/2)
	defer cancel()
	return session.Recover(func() error { return k.record(ctx, sessionID) })
}

// AwaitOthers waits, just after an outage, until the other replicas have had time to
// record their losses. One of them may have lost the result of an open call.
func (k *Keeper) AwaitOthers(ctx context.Context) {
	wait := grace - time.Since(time.Unix(0, k.lastOutage.Load()))
	// While the store still fails, the step is denied anyway, and need not wait.
	if wait > 0 && k.probe(ctx) == nil {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// probe makes a small query, and notes the time if it fails.
func (k *Keeper) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_, err := k.store.Fact(ctx, store.Fingerprint, "digest")
	if err != nil {
		k.lastOutage.Store(time.Now().UnixNano())
	}
	return err
}

// Run records the waiting losses until ctx ends, and then saves those that are left.
func (k *Keeper) Run(ctx context.Context) {
	ticks := time.Tick(interval)
	var loadedAfter int64 // the outage after which the files were last read
	for {
		select {
		case <-ctx.Done():
			for _, id := range k.sessions() {
				_ = k.save(id) // Nothing more can be done for them.
			}
			return
		case <-ticks:
		}
		if k.store.Remote() && k.probe(ctx) != nil {
			continue
		}
		if last := k.lastOutage.Load(); last != loadedAfter {
			loadedAfter = last
			_ = k.load() // The folder could be read at the start.
		}
		for _, id := range k.sessions() {
			// A failure of the whole store ends the round. The order is new in each.
			if k.flush(ctx, id) != nil {
				break
			}
		}
	}
}
