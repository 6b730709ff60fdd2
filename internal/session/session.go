// Package session keeps the state of sessions, and commits every record of the log.
//
// A session's state is a fold over its records. The store is the truth, and memory is
// only a cache that may be dropped or be out of date. [Turn.Update] is the only
// loop that commits a record, so a change that is not recorded, or that observers are
// not told of, is hard to write.
//
// A stream is a chain of records that belongs to no session and has no state, such as
// [Operators]. To record an operator's act together with its writes to the store:
//
//	sessions := session.New(session.Config{Store: st})
//	err := sessions.Note(ctx, auditchain.Receipt{Method: "tokens/add"}, writes...)
package session

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Operators is the stream of what operators did.
const Operators = "\x01operators"

// IsStream reports whether id is that of a stream. Such an id starts with a control
// character, which no session_id may hold.
func IsStream(id string) bool { return id != "" && id[0] < ' ' }

// A State is what a session's records add up to. Snapshots store it as JSON.
type State interface {
	// Fold adds a record that follows head.
	Fold(head auditchain.Head, record auditchain.Record) error
	// Size estimates the bytes of memory that the state takes, on the high side.
	Size() int
}

// A Config is what a Manager is made of. One that only adds to [Operators] needs only Store.
type Config struct {
	Store      *store.Store
	NewState   func() State // NewState returns the state of a session with no records.
	Redactor   *redact.Redactor
	Observer   observe.Observer
	CacheBytes int // CacheBytes bounds the state of idle sessions.
	Log        *slog.Logger
	Now        func() time.Time
}

// A Manager has the callers of each session take turns. It is safe for concurrent use.
type Manager struct {
	config Config

	// The cache holds the sessions that are in use, and as many idle ones as fit.
	mu        sync.Mutex
	byID      map[string]*Turn
	idle      list.List // of *Turn, the longest idle first
	idleBytes int
}

// New returns a Manager.
func New(config Config) *Manager {
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Manager{config: config, byID: map[string]*Turn{}}
}

// A Session is a session or a stream as it stands after its last record. Callers only read it.
type Session struct {
	Head  auditchain.Head
	State State // State is nil for a stream.
}

// Exists reports whether the session has a record.
func (s *Session) Exists() bool { return s.Head.Seq > 0 }

// A Record is what a turn adds to its session.
type Record struct {
	Receipt auditchain.Receipt // Its Time is set to now unless it has one.
	Parts   auditchain.Parts
	Writes  []store.Write // Writes are committed with the record, or not at all.

	// Fold, unless it is nil, adds the committed record to the state in place of
	// [State.Fold]. It spares reading back a change that the caller still has.
	Fold func(auditchain.Record)
	// Event is set for a record that answers a request. Update fills in what it knows,
	// and the caller shows it to the observers once it has the signed answer.
	Event *observe.Event
}

// A Proposal returns the record to add to a session as it stands, or nil for none.
type Proposal func(*Turn) (*Record, error)

// Update takes a session's turn for one [Turn.Update].
func (m *Manager) Update(ctx context.Context, id string, decide Proposal) (*auditchain.Record, error) {
	turn, err := m.Take(ctx, id)
	if err != nil {
		return nil, err
	}
	defer turn.End()
	return turn.Update(ctx, decide)
}

// Update commits the record that decide returns, adds it to the session's state, and tells
// the observers. It returns the record as it was stored, or nil if decide returned none.
//
// Another replica may add to the session at any time. The store then refuses the record,
// and Update reads what it had missed and calls decide again. It does the same if decide
// returns [store.ErrStale], or if it returns no record and the session has moved on.
// So decide must change nothing itself.
//
// After any error but decide's own and [store.ErrReplay], the record may or may not be
// stored. After any error at all, the turn can only be ended.
func (t *Turn) Update(ctx context.Context, decide Proposal) (*auditchain.Record, error) {
	for caughtUp := false; ; caughtUp = true {
		decidedOn := t.Head
		stored, err := t.attempt(ctx, decide)
		stale := errors.Is(err, store.ErrStale)
		if stored != nil || t.Session == nil || caughtUp && !stale || errors.Is(err, store.ErrReplay) {
			return stored, err
		}
		readErr := t.catchUp(ctx)
		if stale && readErr != nil {
			return nil, readErr
		}
		if !stale && (readErr != nil || t.Head == decidedOn) {
			return nil, cmp.Or(err, readErr)
		}
	}
}

// attempt decides once on the session as it is cached, and tries to commit.
func (t *Turn) attempt(ctx context.Context, decide Proposal) (*auditchain.Record, error) {
	m, s := t.manager, t.Session
	defer func() {
		if t.tx != nil {
			t.tx.Close()
			t.tx = nil
		}
	}()
	record, err := decide(t)
	if record == nil || err != nil {
		return nil, err
	}
	if record.Receipt.Time.IsZero() {
		record.Receipt.Time = m.config.Now()
	}
	stored, err := m.chain(s.Head, *record)
	if err != nil {
		return nil, err
	}

	commit, start := m.config.Store.Append, time.Now()
	if t.tx != nil {
		commit = t.tx.Append
	}
	err = commit(ctx, stored, record.Writes...)
	if record.Event != nil {
		record.Event.Commit += time.Since(start)
	}
	if errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrReplay) {
		return nil, err
	}
	// Unless all goes well from here on, nobody knows what the session holds.
	t.Session = nil
	if err != nil {
		return nil, err
	}
	if err := s.fold(stored, record.Fold); err != nil {
		return nil, err
	}
	t.Session = s
	if stored.Seq%snapshotEvery == 0 {
		m.snapshot(s)
	}
	m.notify(record, stored)
	return &stored, nil
}

// chain returns the record that follows head.
func (m *Manager) chain(head auditchain.Head, r Record) (auditchain.Record, error) {
	// An operator's own act names no user or target of an agent, and is never erased.
	if head.SessionID != Operators {
		if err := m.config.Redactor.MoveToErasable(&r.Receipt, &r.Parts); err != nil {
			return auditchain.Record{}, err
		}
	}
	return head.Append(r.Receipt, r.Parts)
}

func (m *Manager) notify(record *Record, stored auditchain.Record) {
	receipt := record.Receipt
	receipt.SessionID, receipt.Seq = stored.SessionID, stored.Seq
	if record.Event != nil {
		record.Event.Receipt = &receipt
	} else if m.config.Observer != nil {
		m.config.Observer(&observe.Event{Start: time.Now(), Receipt: &receipt})
	}
}

// Note records an operator's act in [Operators], and commits the writes with it.
func (m *Manager) Note(ctx context.Context, receipt auditchain.Receipt, writes ...store.Write) error {
	receipt.Kind = auditchain.KindOperator
	_, err := m.Update(ctx, Operators, func(*Turn) (*Record, error) {
		return &Record{Receipt: receipt, Writes: writes}, nil
	})
	return err
}

// ErrPanic is wrapped by the error that [Recover] makes of a panic.
var ErrPanic = errors.New("panic")

// Recover calls f, and turns a panic in it into an error.
func Recover(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, p, debug.Stack())
		}
	}()
	return f()
}
