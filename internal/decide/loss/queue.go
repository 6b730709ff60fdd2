package loss

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/decide/taint"
	"github.com/guardian/guardian/pkg/auditchain"
)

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
