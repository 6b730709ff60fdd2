package session

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	// snapshotEvery is about the most records that loading a session reads.
	snapshotEvery = 1000
	loadTimeout   = 30 * time.Second
)

// Load reads a session from the store, without taking its turn or using the cache.
// The session need not exist.
func (m *Manager) Load(ctx context.Context, id string) (*Session, error) {
	if IsStream(id) {
		head, err := m.config.Store.HeadBefore(ctx, id, math.MaxInt64)
		if err != nil {
			return nil, err
		}
		return &Session{Head: head}, nil
	}
	s, err := m.loadSnapshot(ctx, id)
	if err != nil {
		return nil, err
	}
	from := s.Head.Seq
	if _, err := m.readOn(ctx, s, from+1); err != nil {
		return nil, err
	}
	if s.Head.Seq-from > snapshotEvery {
		m.snapshot(s)
	}
	return s, nil
}

// catchUp reads the records that other replicas have added to the session.
func (t *Turn) catchUp(ctx context.Context) (err error) {
	m := t.manager
	if !IsStream(t.id) {
		known := t.Head.Seq
		intact, err := m.readOn(ctx, t.Session, known)
		if intact || err != nil {
			return err
		}
		m.config.Log.Warn("the store has lost records that this replica wrote or read",
			"session_id", t.id, "seq", known)
	}
	t.Session, err = m.Load(ctx, t.id)
	return err
}

// readOn reads from a seq on, and adds the records after the head of s. If it starts at the
// head, it reports whether the store still has that: after a restore, the cache can be ahead.
func (m *Manager) readOn(ctx context.Context, s *Session, from int64) (intact bool, err error) {
	known := s.Head
	intact = from > known.Seq || !s.Exists()
	for row, err := range m.config.Store.Since(ctx, known.SessionID, from) {
		if err == nil && intact {
			err = s.fold(row.Record, nil)
		}
		if err != nil {
			return false, err
		}
		intact = intact || row.Hash == known.Hash
		if !intact {
			break
		}
	}
	return intact, nil
}

// fold adds a record to s, through shortcut unless that is nil.
func (s *Session) fold(r auditchain.Record, shortcut func(auditchain.Record)) error {
	if r.Seq != s.Head.Seq+1 || r.Previous != s.Head.Hash {
		return fmt.Errorf("record %d of the session does not follow record %d; run `guardian audit verify`",
			r.Seq, s.Head.Seq)
	}
	if shortcut != nil {
		shortcut(r)
	} else if s.State != nil {
		if err := s.State.Fold(s.Head, r); err != nil {
			return err
		}
	}
	s.Head = s.Head.Advance(r)
	return nil
}

// loadSnapshot returns the session as it was last saved. If there is no snapshot that
// this replica understands in full, it returns the session before its first record.
func (m *Manager) loadSnapshot(ctx context.Context, id string) (*Session, error) {
	data, err := m.config.Store.Snapshot(ctx, id)
	if err != nil {
		return nil, err
	}
	if text, err := m.config.Redactor.Digest.Decrypt(data); err == nil {
		s := &Session{State: m.config.NewState()}
		if json.Unmarshal(text, s, json.RejectUnknownMembers(true)) == nil {
			return s, nil
		}
	}
	return &Session{Head: auditchain.Head{SessionID: id}, State: m.config.NewState()}, nil
}

// snapshot saves s in the background. A failure costs only a slower load.
func (m *Manager) snapshot(s *Session) {
	if s.State == nil {
		return
	}
	head := s.Head
	text, err := json.Marshal(s)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
		defer cancel()
		if err == nil {
			err = m.config.Store.SaveSnapshot(ctx, head, m.config.Redactor.Digest.Encrypt(text))
		}
		if err != nil {
			m.config.Log.Warn("could not save a snapshot", "session_id", head.SessionID, "cause", err)
		}
	}()
}
