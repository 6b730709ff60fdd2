package session

import (
	"container/list"
	"context"
	"errors"

	"github.com/guardian/guardian/internal/store"
)

// A Turn is the right to read a session and add to it, which callers have one at a time.
type Turn struct {
	*Session // Session is nil when it must be loaded.
	tx       *store.Tx

	manager *Manager
	id      string
	taken   chan struct{} // It is full while someone has the turn.

	// The manager's mutex guards these.
	users  int
	inIdle *list.Element
	bytes  int
}

// Lock starts the transaction of the turn's record, with the named locks. What is read
// through it under those locks stays true until the record is committed. Others wait
// meanwhile, so nothing slow may follow, and no policy. An attempt may lock only once.
func (t *Turn) Lock(ctx context.Context, names ...string) (tx *store.Tx, err error) {
	if t.tx != nil {
		return nil, errors.New("the record's transaction has been started already")
	}
	t.tx, err = t.manager.config.Store.Lock(ctx, names...)
	return t.tx, err
}

// Take waits for the turn of a session, as this replica knows it. The caller must end the turn.
func (m *Manager) Take(ctx context.Context, id string) (*Turn, error) {
	// A store that has lost a session must not answer that it never existed.
	if err := m.config.Store.Serving(ctx); err != nil {
		return nil, err
	}
	t := m.join(id)
	select {
	case t.taken <- struct{}{}:
	case <-ctx.Done():
		m.leave(t)
		return nil, ctx.Err()
	}
	if t.Session != nil {
		return t, nil
	}
	return t, t.load(ctx)
}

// load reads the session, and ends the turn if that fails. A load that
// outlasts ctx goes on, and serves the next request.
func (t *Turn) load(ctx context.Context) error {
	loaded := make(chan error)
	go func() {
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		err := Recover(func() (err error) {
			t.Session, err = t.manager.Load(patient, t.id)
			return err
		})
		select {
		case loaded <- err:
		case <-ctx.Done():
			t.End()
		}
	}()
	select {
	case err := <-loaded:
		if err != nil {
			t.End()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// End lets the next caller have the turn.
func (t *Turn) End() {
	// Another replica may make a missing session at any time, and verbs add to streams.
	if t.Session != nil && (!t.Exists() || IsStream(t.id)) {
		t.Session = nil
	}
	<-t.taken
	t.manager.leave(t)
}

func (m *Manager) join(id string) *Turn {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.byID[id]
	if t == nil {
		t = &Turn{manager: m, id: id, taken: make(chan struct{}, 1)}
		m.byID[id] = t
	} else if t.users == 0 {
		m.idle.Remove(t.inIdle)
		m.idleBytes -= t.bytes
	}
	t.users++
	return t
}

func (m *Manager) leave(t *Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t.users--
	if t.users > 0 {
		return
	}
	if t.Session == nil {
		delete(m.byID, t.id)
		return
	}
	t.inIdle, t.bytes = m.idle.PushBack(t), t.State.Size()
	m.idleBytes += t.bytes
	for m.idleBytes > m.config.CacheBytes {
		oldest := m.idle.Remove(m.idle.Front()).(*Turn)
		m.idleBytes -= oldest.bytes
		delete(m.byID, oldest.id)
	}
}
