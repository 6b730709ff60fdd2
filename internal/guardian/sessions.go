package guardian

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	// snapshotEvery is about the most records that loading a session reads.
	snapshotEvery = 1000
	loadTimeout   = 30 * time.Second
)

// sessions caches the state of sessions, and has the requests of each take turns.
// The store is the truth: any entry may be dropped, or be out of date.
type sessions struct {
	store *store.Store
	vault *vault
	log   *slog.Logger
	limit int // on bytes

	mu    sync.Mutex
	byID  map[string]*session
	idle  list.List // of *session, longest idle first
	bytes int       // of the idle ones
}

type session struct {
	id   string
	turn chan struct{} // full while someone has the turn

	// Whoever has the turn owns this. It is nil when it must be loaded.
	*state

	// sessions.mu guards these.
	users int
	place *list.Element // in idle
	bytes int
}

func newSessions(s *store.Store, v *vault, log *slog.Logger, limit int) *sessions {
	return &sessions{store: s, vault: v, log: log, limit: limit, byID: map[string]*session{}}
}

// acquire waits for the turn of a session, and returns it with its state.
func (c *sessions) acquire(ctx context.Context, id string) (*session, error) {
	// A store that has lost a session must not answer that it never existed.
	if err := c.store.Serving(ctx); err != nil {
		return nil, err
	}
	s := c.join(id)
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		c.leave(s)
		return nil, ctx.Err()
	}
	if s.state != nil {
		return s, nil
	}

	// If the load outlasts this request it goes on, and serves the next.
	loaded := make(chan error)
	go func() {
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		err := guard(func() error { return c.load(patient, s) })
		select {
		case loaded <- err:
		case <-ctx.Done():
			c.release(s)
		}
	}()
	select {
	case err := <-loaded:
		if err != nil {
			c.release(s)
			return nil, err
		}
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// release ends a turn.
func (c *sessions) release(s *session) {
	if s.state != nil && !s.exists() {
		s.state = nil // another replica may make the session at any time
	}
	<-s.turn
	c.leave(s)
}

func (c *sessions) join(id string) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byID[id]
	if s == nil {
		s = &session{id: id, turn: make(chan struct{}, 1)}
		c.byID[id] = s
	} else if s.users == 0 {
		c.idle.Remove(s.place)
		c.bytes -= s.bytes
	}
	s.users++
	return s
}

func (c *sessions) leave(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.users--; s.users > 0 {
		return
	}
	if s.state == nil {
		delete(c.byID, s.id)
		return
	}
	s.place, s.bytes = c.idle.PushBack(s), s.size()
	for c.bytes += s.bytes; c.bytes > c.limit; {
		oldest := c.idle.Remove(c.idle.Front()).(*session)
		c.bytes -= oldest.bytes
		delete(c.byID, oldest.id)
	}
}

// load reads a session from its snapshot and the records after that.
func (c *sessions) load(ctx context.Context, s *session) error {
	s.state = nil
	snapshot, err := c.store.Snapshot(ctx, s.id)
	if err != nil {
		return err
	}
	loaded := new(state)
	snapshot, err = c.vault.decrypt(snapshot)
	if err != nil || json.Unmarshal(snapshot, loaded, strictly) != nil {
		loaded = &state{Head: auditchain.Head{SessionID: s.id}}
	}
	from := loaded.Head.Seq
	for row, err := range c.store.Since(ctx, s.id, from+1) {
		if err == nil {
			err = loaded.fold(row.Record, c.vault)
		}
		if err != nil {
			return err
		}
	}
	if s.state = loaded; loaded.Head.Seq-from > snapshotEvery {
		c.snapshot(loaded)
	}
	return nil
}

// catchUp reads the records that other replicas have added.
func (c *sessions) catchUp(ctx context.Context, s *session) error {
	// Reading our own last record again shows whether the store still has it:
	// after a restore or a failover, the cache can be ahead.
	known, found := s.Head, !s.exists()
	for row, err := range c.store.Since(ctx, s.id, known.Seq) {
		if err == nil && found {
			err = s.fold(row.Record, c.vault)
		}
		if err != nil {
			return err
		}
		if found = found || row.Hash == known.Hash; !found {
			break
		}
	}
	if !found {
		c.log.Warn("the store has lost records that this replica wrote or read", "session_id", s.id, "seq", known.Seq)
		return c.load(ctx, s)
	}
	return nil
}

// append commits the record of an outcome, in tx unless that is nil, and folds it into s.
func (c *sessions) append(ctx context.Context, s *session, record auditchain.Record, o *outcome, tx *store.Tx) error {
	commit := c.store.Append
	if tx != nil {
		commit = tx.Append
	}
	err := commit(ctx, record, o.writes...)
	if errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrReplay) {
		return err
	}
	// Unless all goes well, nobody knows what the session holds.
	committed := s.state
	if s.state = nil; err != nil {
		return err
	}
	if err := committed.foldOwn(record, &o.change, c.vault); err != nil {
		return err
	}
	if s.state = committed; record.Seq%snapshotEvery == 0 {
		c.snapshot(committed)
	}
	return nil
}

// snapshot saves s in the background. Failing costs only a slower load.
func (c *sessions) snapshot(s *state) {
	head := s.Head
	data, err := json.Marshal(s)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
		defer cancel()
		if err == nil {
			err = c.store.SaveSnapshot(ctx, head, c.vault.encrypt(data))
		}
		if err != nil {
			c.log.Warn("could not save a snapshot", "session_id", head.SessionID, "cause", err)
		}
	}()
}
