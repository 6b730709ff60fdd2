// Package session keeps the state of sessions, and commits every record of the log.
//
// A session's state is a fold over its records. The store is the truth, and memory is
// only a cache that may be dropped or be out of date. [Manager.Update] is the only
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
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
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
	cache  cache
}

// New returns a Manager.
func New(config Config) *Manager {
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Manager{config: config, cache: cache{limit: config.CacheBytes, byID: map[string]*entry{}}}
}

// A Session is a session or a stream as it stands after its last record. Callers only read it.
type Session struct {
	Head  auditchain.Head
	State State // State is nil for a stream.
}

// Exists reports whether the session has a record.
func (s *Session) Exists() bool { return s.Head.Seq > 0 }

// A Turn is one attempt to add a record to a session.
type Turn struct {
	*Session
	store *store.Store
	tx    *store.Tx
}

// Lock starts the transaction of the turn's record, with the named locks. What is read
// through it under those locks stays true until the record is committed. Others wait
// meanwhile, so nothing slow may follow, and no policy. A turn may lock only once.
func (t *Turn) Lock(ctx context.Context, names ...string) (tx *store.Tx, err error) {
	if t.tx != nil {
		return nil, errors.New("the record's transaction has been started already")
	}
	t.tx, err = t.store.Lock(ctx, names...)
	return t.tx, err
}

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

// Update takes a session's turn, commits the record that decide returns, adds it to the
// session's state, and tells the observers. It returns the record as it was stored,
// or nil if decide returned none.
//
// Another replica may add to the session at any time. The store then refuses the record,
// and Update reads what it had missed and calls decide again. It does the same if decide
// returns [store.ErrStale], or if it returns no record and the session has moved on.
// So decide must change nothing itself.
//
// After any error but decide's own and [store.ErrReplay], the record may or may not be stored.
func (m *Manager) Update(ctx context.Context, id string, decide func(*Turn) (*Record, error)) (*auditchain.Record, error) {
	e, current, err := m.acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	defer m.cache.release(e)

	for ; ; current = true {
		decidedOn := e.session.Head
		stored, err := m.attempt(ctx, e, decide)
		stale := errors.Is(err, store.ErrStale)
		if stored != nil || e.session == nil || current && !stale || errors.Is(err, store.ErrReplay) {
			return stored, err
		}
		if readErr := m.catchUp(ctx, e); readErr != nil {
			if stale {
				return nil, readErr
			}
			return nil, cmp.Or(err, readErr)
		}
		if !stale && e.session.Head == decidedOn {
			return nil, err
		}
	}
}

// attempt decides once on the session as it is cached, and tries to commit.
func (m *Manager) attempt(ctx context.Context, e *entry, decide func(*Turn) (*Record, error)) (*auditchain.Record, error) {
	turn := &Turn{Session: e.session, store: m.config.Store}
	defer func() {
		if turn.tx != nil {
			turn.tx.Close()
		}
	}()
	record, err := decide(turn)
	if record == nil || err != nil {
		return nil, err
	}
	if record.Receipt.Time.IsZero() {
		record.Receipt.Time = m.config.Now()
	}
	stored, err := m.chain(turn.Head, record.Receipt, record.Parts)
	if err != nil {
		return nil, err
	}

	commit, start := m.config.Store.Append, time.Now()
	if turn.tx != nil {
		commit = turn.tx.Append
	}
	err = commit(ctx, stored, record.Writes...)
	if record.Event != nil {
		record.Event.Commit += time.Since(start)
	}
	if errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrReplay) {
		return nil, err
	}
	// Unless all goes well from here on, nobody knows what the session holds.
	e.session = nil
	if err != nil {
		return nil, err
	}
	if err := turn.fold(stored, record.Fold); err != nil {
		return nil, err
	}
	e.session = turn.Session
	if stored.Seq%snapshotEvery == 0 {
		m.snapshot(e.session)
	}
	m.notify(record, stored)
	return &stored, nil
}

// chain returns the record that follows head.
func (m *Manager) chain(head auditchain.Head, receipt auditchain.Receipt, parts auditchain.Parts) (auditchain.Record, error) {
	// An operator's own act names no user or target of an agent, and is never erased.
	if head.SessionID != Operators {
		if err := m.config.Redactor.MoveToErasable(&receipt, &parts); err != nil {
			return auditchain.Record{}, err
		}
	}
	return head.Append(receipt, parts)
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

// View takes a session's turn, and shows read the session as this replica knows it.
func (m *Manager) View(ctx context.Context, id string, read func(*Session)) error {
	e, _, err := m.acquire(ctx, id)
	if err != nil {
		return err
	}
	defer m.cache.release(e)
	read(e.session)
	return nil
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
