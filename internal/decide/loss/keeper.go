package loss

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/decide/taint"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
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

// NoteOutage notes that the store has just failed.
func (k *Keeper) NoteOutage() { k.lastOutage.Store(time.Now().UnixNano()) }

// probe makes a small query, and notes the time if it fails.
func (k *Keeper) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_, err := k.store.Fact(ctx, store.Fingerprint, "digest")
	if err != nil {
		k.NoteOutage()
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

// maxWaiting is how many losses wait on a replica. Unproven ones may take a tenth of that.
const maxWaiting = 100_000

// A queue holds the losses that are not yet recorded, by session. Those that
// must wait for the store are in files too, so that they outlast a restart.
type queue struct {
	dir string // "" for no files

	mu        sync.Mutex
	bySession map[string][]Loss
	count     atomic.Int64 // It changes under mu.
}

// load adds the losses in the files. They are this replica's from before a restart,
// or those of another that shares the folder, and may never come back.
func (q *queue) load() error {
	files, err := os.ReadDir(q.dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, file := range files {
		// Another replica may have recorded a file by now, and a crash may have cut one short.
		var saved []Loss
		data, _ := os.ReadFile(filepath.Join(q.dir, file.Name()))
		_ = json.Unmarshal(data, &saved)
		for _, l := range saved {
			q.add(l)
		}
	}
	return nil
}

// add notes a loss, and reports whether there was room for it.
func (q *queue) add(l Loss) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.bySession[l.SessionID]
	if len(waiting) >= taint.MaxUnread {
		l = Loss{KeyID: l.KeyID, SessionID: l.SessionID} // This one stands for any number.
	}
	if slices.Contains(waiting, l) {
		return true
	}
	if n := q.count.Load(); n >= maxWaiting || n >= maxWaiting/10 && l.RequestID == "" {
		return false
	}
	q.bySession[l.SessionID] = append(waiting, l)
	q.count.Add(1)
	return true
}

// Waiting returns the losses of a session that are not yet recorded, the oldest first.
func (q *queue) Waiting(sessionID string) []Loss {
	if q.count.Load() == 0 {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.bySession[sessionID])
}

func (q *queue) sessions() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.bySession))
}

// Remove drops the n oldest losses of a session. The caller has had the session's turn
// since it read them.
func (q *queue) Remove(sessionID string, n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.count.Add(-int64(n))
	if left := q.bySession[sessionID][n:]; len(left) > 0 {
		q.bySession[sessionID] = left
		return
	}
	delete(q.bySession, sessionID)
	if q.dir != "" {
		_ = os.Remove(q.file(sessionID)) // There is usually none.
	}
}

func (q *queue) file(sessionID string) string {
	return filepath.Join(q.dir, auditchain.Sum([]byte(sessionID)).String()+".json")
}

// save writes the losses of a session to their file.
func (q *queue) save(sessionID string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dir == "" || q.bySession[sessionID] == nil {
		return nil
	}
	data, err := json.Marshal(q.bySession[sessionID])
	if err := errors.Join(err, os.MkdirAll(q.dir, 0o700)); err != nil {
		return err
	}
	return os.WriteFile(q.file(sessionID), data, 0o600)
}
