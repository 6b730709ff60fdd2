package guardian

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	// maxLosses is how many wait on a replica. Unproven ones may take a tenth of that.
	maxLosses = 100_000
	// lossInterval is how often the waiting ones are tried, and a remote store is probed.
	lossInterval = 200 * time.Millisecond
	// lossGrace is how long other replicas get, after an outage, to record their losses.
	lossGrace = 5 * lossInterval
	// maxRecording is how many refused requests may wait for the record of their loss.
	maxRecording = 4
)

// losses holds the lost steps that are not yet recorded, by session. Those that
// must wait for the store are in files too, so that they outlast a restart.
type losses struct {
	dir        string // "" for none
	recording  chan struct{}
	lastOutage atomic.Int64 // when the store last failed, in Unix nanoseconds

	mu        sync.Mutex
	bySession map[string][]loss
	count     atomic.Int64 // changes under mu
}

func newLosses(dir string) (*losses, error) {
	all := &losses{dir: dir, recording: make(chan struct{}, maxRecording), bySession: map[string][]loss{}}
	return all, all.load()
}

// load adds the losses in the files. They are this replica's from before a restart,
// or those of another that shares the folder, and may never come back.
func (all *losses) load() error {
	files, err := os.ReadDir(all.dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, file := range files {
		var saved []loss
		data, _ := os.ReadFile(filepath.Join(all.dir, file.Name())) // another replica may have recorded it
		_ = json.Unmarshal(data, &saved)                            // what a crash cut short is lost
		for _, l := range saved {
			all.add(l)
		}
	}
	return nil
}

// add notes a loss, and reports whether there was room for it.
func (all *losses) add(l loss) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	waiting := all.bySession[l.SessionID]
	if len(waiting) >= maxUnread {
		l = loss{KeyID: l.KeyID, SessionID: l.SessionID} // stands for any number
	}
	if slices.Contains(waiting, l) {
		return true
	}
	if n := all.count.Load(); n >= maxLosses || n >= maxLosses/10 && l.RequestID == "" {
		return false
	}
	all.bySession[l.SessionID] = append(waiting, l)
	all.count.Add(1)
	return true
}

// of returns the losses of a session, the oldest first.
func (all *losses) of(session string) []loss {
	if all.count.Load() == 0 {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Clone(all.bySession[session])
}

func (all *losses) sessions() []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(all.bySession))
}

// remove drops the n oldest losses of a session. The caller has the session's turn.
func (all *losses) remove(session string, n int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.count.Add(-int64(n))
	if all.bySession[session] = all.bySession[session][n:]; len(all.bySession[session]) > 0 {
		return
	}
	delete(all.bySession, session)
	if all.dir != "" {
		_ = os.Remove(all.file(session)) // there is usually none
	}
}

func (all *losses) file(session string) string {
	return filepath.Join(all.dir, auditchain.Sum([]byte(session)).String()+".json")
}

// save writes the losses of a session to their file.
func (all *losses) save(session string) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.dir == "" || all.bySession[session] == nil {
		return nil
	}
	data, err := json.Marshal(all.bySession[session])
	if err := errors.Join(err, os.MkdirAll(all.dir, 0o700)); err != nil {
		return err
	}
	return os.WriteFile(all.file(session), data, 0o600)
}

// lose notes a step that was not taken in, for some cause or nil. If it can, it
// records that before the client has its answer, and so before the next step
// reaches another replica.
func (g *Guardian) lose(ctx context.Context, l loss, cause error) {
	if !g.losses.add(l) {
		if g.failureLog.Allow() {
			g.config.Log.Error("too many lost steps wait to be recorded, so this one is forgotten", "key_id", l.KeyID, "session_id", l.SessionID)
		}
		return
	}
	if !isStoreFailure(cause) {
		select {
		case g.losses.recording <- struct{}{}:
			defer func() { <-g.losses.recording }()
			if g.flushLosses(ctx, l.SessionID) == nil {
				return
			}
		default:
			return // the store works, and [Guardian.Run] will soon do it
		}
	}
	if err := g.losses.save(l.SessionID); err != nil && g.failureLog.Allow() {
		g.config.Log.Error("a lost step is kept in memory only", "session_id", l.SessionID, "cause", err)
	}
}

// flushLosses takes a session's turn, and records its losses.
func (g *Guardian) flushLosses(ctx context.Context, session string) error {
	ctx, cancel := context.WithTimeout(ctx, lossGrace/2)
	defer cancel()
	return guard(func() error {
		s, err := g.sessions.acquire(ctx, session)
		if err != nil {
			return err
		}
		defer g.sessions.release(s)
		return g.recordLosses(ctx, s)
	})
}

// awaitLosses holds a step that comes just after an outage of a remote store.
// Another replica may have lost the result of a call of its session.
func (g *Guardian) awaitLosses(ctx context.Context, s *state) {
	last := g.losses.lastOutage.Load()
	if last == 0 || len(s.Open) == 0 {
		return
	}
	// While the store still fails, the step is denied anyway, and need not wait.
	if wait := lossGrace - time.Since(time.Unix(0, last)); wait > 0 && g.probe(ctx) == nil {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// probe makes a small query, and notes the time if it fails.
func (g *Guardian) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lossGrace)
	defer cancel()
	_, err := g.config.Store.Fact(ctx, store.Fingerprint, "digest")
	if err != nil {
		g.losses.lastOutage.Store(time.Now().UnixNano())
	}
	return err
}

// Run does the work that no request waits for, until ctx ends. It records lost
// steps, and erases what lapsed approvals showed.
func (g *Guardian) Run(ctx context.Context) {
	often, seldom := time.NewTicker(lossInterval), time.NewTicker(10*time.Second)
	defer often.Stop()
	defer seldom.Stop()
	var loadedAfter int64 // the outage after which the files were last read
	for {
		select {
		case <-ctx.Done():
			for _, session := range g.losses.sessions() {
				_ = g.losses.save(session) // the last chance
			}
			return
		case <-seldom.C:
			_ = g.config.Store.CloseLapsed(ctx, g.config.Now()) // it is tried again
		case <-often.C:
			if g.config.Store.Remote() && g.probe(ctx) != nil {
				continue
			}
			if last := g.losses.lastOutage.Load(); last != loadedAfter {
				loadedAfter = last
				_ = g.losses.load() // it could be read at the start
			}
			for _, session := range g.losses.sessions() {
				// A failure of the whole store ends the round. The order is new in each.
				if g.flushLosses(ctx, session) != nil {
					break
				}
			}
		}
	}
}
