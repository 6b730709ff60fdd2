package session

import (
	"container/list"
	"context"
	"sync"
)

// A cache holds the sessions that are in use, and as many idle ones as fit its limit.
type cache struct {
	limit int // in bytes

	mu        sync.Mutex
	byID      map[string]*entry
	idle      list.List // of *entry, the longest idle first
	idleBytes int
}

type entry struct {
	id   string
	turn chan struct{} // It is full while someone has the turn.

	// Whoever has the turn owns session. It is nil when it must be loaded.
	session *Session

	// cache.mu guards these.
	users  int
	inIdle *list.Element
	bytes  int
}

// acquire waits for the turn of a session. It reports whether it has just read the
// session from the store, and not found it in the cache.
func (m *Manager) acquire(ctx context.Context, id string) (e *entry, current bool, err error) {
	// A store that has lost a session must not answer that it never existed.
	if err := m.config.Store.Serving(ctx); err != nil {
		return nil, false, err
	}
	e = m.cache.join(id)
	select {
	case e.turn <- struct{}{}:
	case <-ctx.Done():
		m.cache.leave(e)
		return nil, false, ctx.Err()
	}
	if e.session != nil {
		return e, false, nil
	}
	return e, true, m.loadInto(ctx, e)
}

// loadInto reads the session of e, and gives up its turn if that fails. A load that
// outlasts ctx goes on, and serves the next request.
func (m *Manager) loadInto(ctx context.Context, e *entry) error {
	loaded := make(chan error)
	go func() {
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		err := Recover(func() (err error) {
			e.session, err = m.Load(patient, e.id)
			return err
		})
		select {
		case loaded <- err:
		case <-ctx.Done():
			m.cache.release(e)
		}
	}()
	select {
	case err := <-loaded:
		if err != nil {
			m.cache.release(e)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release ends a turn.
func (c *cache) release(e *entry) {
	// Another replica may make a missing session at any time, and verbs add to streams.
	if e.session != nil && (!e.session.Exists() || IsStream(e.id)) {
		e.session = nil
	}
	<-e.turn
	c.leave(e)
}

func (c *cache) join(id string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byID[id]
	if e == nil {
		e = &entry{id: id, turn: make(chan struct{}, 1)}
		c.byID[id] = e
	} else if e.users == 0 {
		c.idle.Remove(e.inIdle)
		c.idleBytes -= e.bytes
	}
	e.users++
	return e
}

func (c *cache) leave(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.users--
	if e.users > 0 {
		return
	}
	if e.session == nil {
		delete(c.byID, e.id)
		return
	}
	e.inIdle, e.bytes = c.idle.PushBack(e), e.session.State.Size()
	c.idleBytes += e.bytes
	for c.idleBytes > c.limit {
		oldest := c.idle.Remove(c.idle.Front()).(*entry)
		c.idleBytes -= oldest.bytes
		delete(c.byID, oldest.id)
	}
}
