package store

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/internal/store/sqlite"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	// CheckInterval is how often a server should call [Store.Check] and [Store.SaveMarks].
	CheckInterval = 250 * time.Millisecond
	// checkTimeout keeps a connection that has fallen silent from holding up the next check.
	checkTimeout = 3 * time.Second
	// reportTime is how long a replica gives the others to check the store too.
	reportTime = 3 * CheckInterval
)

// Halted reports whether err says that the store must not be served until an operator acts.
func Halted(err error) bool { return errors.Is(err, ErrStateLost) || errors.Is(err, ErrNewerSchema) }

// A watch holds what a server knows of its store. A nil watch knows and requires nothing.
type watch struct {
	checks singleflight.Group

	mu sync.Mutex
	// required is the condition of the next commit. It is replaced, never changed.
	required *mark.Precondition
	newest   mark.Mark // the store's last record at the last check
	halted   error     // why the store must not be served, or nil
	file     *os.File  // that keeps the marks; nil if it could not be opened
	unsynced bool      // the file has been written since it was last synced
}

// Watch makes s refuse records from the moment that it lacks one which it was known
// to have, or has a newer schema. Call it once, before s is shared.
func (s *Store) Watch(ctx context.Context) error {
	s.watch = &watch{required: new(mark.Precondition)}
	s.batcher.watch = s.watch
	if err := s.Check(ctx); !Halted(err) {
		return err
	}
	return nil
}

// Check returns nil if a store that is watched may be served. [Halted] tells a store
// that must not be from one that could not be read. Concurrent calls share one check.
func (s *Store) Check(ctx context.Context) error {
	w := s.watch
	if w == nil {
		return nil
	}
	done := w.checks.DoChan("", func() (any, error) {
		err := s.check(context.WithoutCancel(ctx))
		w.mu.Lock()
		defer w.mu.Unlock()
		if err == nil || Halted(err) {
			w.halted = err
		}
		return nil, err
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Serving is [Store.Check] if the last check halted the store, and else costs nothing.
func (s *Store) Serving(ctx context.Context) error {
	if s.watch == nil {
		return nil
	}
	s.watch.mu.Lock()
	halted := s.watch.halted
	s.watch.mu.Unlock()
	if halted == nil {
		return nil
	}
	return s.Check(ctx)
}

func (s *Store) check(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	instance, err := s.db.Instance(limited)
	if errors.Is(err, sqlite.ErrRemoved) {
		return lossError{err.Error()}
	}
	if err != nil {
		return err
	}
	if before := s.watch.precondition().Instance; before != "" && before != instance {
		// The file may be a backup from before an upgrade, or new and empty.
		if s.at.URL == "" {
			if err := s.migrate(ctx); err != nil {
				return err
			}
		}
		// Another replica may be the only one that knows of the last records.
		if _, _, err := s.inspect(ctx); err != nil {
			return err
		}
		time.Sleep(reportTime)
	}
	found, newest, err := s.inspect(ctx)
	if err != nil {
		return err
	}
	found.Instance = instance
	s.watch.advance(found, newest)
	return nil
}

// inspect holds the store against the marks of this process and of the data folder, and
// reports a loss to the other replicas. It returns the store's schema and epoch, and its
// last record unless it has none.
func (s *Store) inspect(ctx context.Context) (found mark.Precondition, newest *mark.Mark, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	version, pending, err := s.pending(ctx)
	if err != nil {
		return found, nil, err
	}
	if len(pending) > 0 {
		return found, nil, ErrNotMigrated
	}
	epoch, err := s.Epoch(ctx)
	if err != nil {
		return found, nil, err
	}
	// This is read first, so that it cannot come from a store which was restored
	// after the marks were found.
	if newest, err = s.newest(ctx, epoch); err != nil {
		return found, nil, err
	}
	marks, err := s.readMarks()
	if err != nil {
		return found, nil, err
	}
	err = s.findLoss(ctx, epoch, append(marks, s.watch.precondition().Marks...))
	return mark.Precondition{Schema: version, Epoch: epoch}, newest, err
}

// precondition returns what the next commit requires.
func (w *watch) precondition() *mark.Precondition {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.required
}

// advance takes in the result of a check that passed. The store's last record becomes a
// mark too, so that a replica also misses what other replicas and commands wrote.
func (w *watch) advance(found mark.Precondition, newest *mark.Mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	found.Marks = slices.DeleteFunc(slices.Clone(w.required.Marks), func(m mark.Mark) bool {
		return m.Epoch < found.Epoch
	})
	if newest != nil && *newest != w.newest {
		found.Marks = slices.DeleteFunc(found.Marks, func(m mark.Mark) bool {
			return m == w.newest || m == *newest
		})
		found.Marks, w.newest = append(found.Marks, *newest), *newest
	}
	w.required = &found
}

// committed makes r a mark, and writes it down before r's answer leaves. The marks that
// its commit required are older than r, so r stands for them too. The order of commits
// that overlap is not known, so each keeps its mark.
func (w *watch) committed(r *auditchain.Record, required *mark.Precondition) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	next := *w.required
	next.Marks = []mark.Mark{{Epoch: next.Epoch, SessionID: r.SessionID, Seq: r.Seq, Hash: r.Hash}}
	for _, m := range w.required.Marks {
		if required == nil || !slices.Contains(required.Marks, m) {
			next.Marks = append(next.Marks, m)
		}
	}
	w.required = &next
	if w.file != nil {
		_ = mark.Write(w.file, next.Marks) // SaveMarks tries again, and reports a failure
		w.unsynced = true
	}
}

// SaveMarks brings the file of marks up to date, and syncs it. It opens the file anew,
// in case that was removed. Call it only after a check that passed.
func (s *Store) SaveMarks() error {
	saved, err := s.readMarks()
	if err != nil {
		return err
	}
	file, err := s.openMarks(os.O_CREATE)
	if err != nil {
		return err
	}
	w := s.watch
	w.mu.Lock()
	previous, unsynced := w.file, w.unsynced
	w.file, w.unsynced = file, false
	// Replicas that share the file take turns only while there is news.
	if unsynced || w.newest != (mark.Mark{}) && !slices.Contains(saved, w.newest) {
		unsynced, err = true, mark.Write(file, w.required.Marks)
	}
	w.mu.Unlock()
	if unsynced {
		err = errors.Join(err, file.Sync())
	}
	if previous != nil {
		err = errors.Join(err, previous.Close())
	}
	return err
}

func (w *watch) close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil {
		_ = w.file.Close() // SaveMarks has reported any failure to write it
		w.file = nil
	}
}
