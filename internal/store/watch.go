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
	// CheckInterval is how often a server should call [Store.Check] and [Recovery.SaveMarks].
	CheckInterval = 250 * time.Millisecond
	// checkTimeout keeps a connection that has fallen silent from holding up the next check.
	checkTimeout = 3 * time.Second
	// reportTime is how long a replica gives the others to check the store too.
	reportTime = 3 * CheckInterval
)

// Halted reports whether err says that the store must not be served until an operator acts.
func Halted(err error) bool { return errors.Is(err, ErrStateLost) || errors.Is(err, ErrNewerSchema) }

// Recovery notices that a store has gone backwards, as after a restore or a failover, and
// halts it until an operator accepts the loss. Its evidence is marks: see package mark.
type Recovery struct {
	s      *Store
	checks singleflight.Group

	mu sync.Mutex
	// required is the condition of the next commit, or nil until Watch is called.
	// It is replaced, never changed.
	required *mark.Precondition
	newest   mark.Mark // newest is the store's last record at the last check.
	halted   error     // halted says why the store must not be served, or is nil.
	file     *os.File  // file keeps the marks. It is nil if it could not be opened.
	unsynced bool      // unsynced is true if file has been written since it was last synced.
}

// Watch makes the store refuse records from the moment that it lacks one which it was
// known to have, or has a newer schema. Call it once, before the store is shared.
func (rec *Recovery) Watch(ctx context.Context) error {
	rec.required = new(mark.Precondition)
	if err := rec.s.Check(ctx); !Halted(err) {
		return err
	}
	return nil
}

// Check returns nil if a store that is watched may be served. [Halted] tells a store
// that must not be from one that could not be read. Concurrent calls share one check.
func (s *Store) Check(ctx context.Context) error {
	rec := s.Recovery
	if rec.precondition() == nil {
		return nil
	}
	done := rec.checks.DoChan("", func() (any, error) {
		err := rec.check(context.WithoutCancel(ctx))
		rec.mu.Lock()
		defer rec.mu.Unlock()
		if err == nil || Halted(err) {
			rec.halted = err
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
	s.Recovery.mu.Lock()
	halted := s.Recovery.halted
	s.Recovery.mu.Unlock()
	if halted == nil {
		return nil
	}
	return s.Check(ctx)
}

func (rec *Recovery) check(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	instance, err := rec.s.db.Instance(limited)
	if errors.Is(err, sqlite.ErrRemoved) {
		return lossError{err.Error()}
	}
	if err != nil {
		return err
	}
	if before := rec.precondition().Instance; before != "" && before != instance {
		// The file may be a backup from before an upgrade, or new and empty.
		if rec.s.at.URL == "" {
			if err := rec.s.migrate(ctx); err != nil {
				return err
			}
		}
		// Another replica may be the only one that knows of the last records.
		if _, _, err := rec.inspect(ctx); err != nil {
			return err
		}
		time.Sleep(reportTime)
	}
	found, newest, err := rec.inspect(ctx)
	if err != nil {
		return err
	}
	found.Instance = instance
	rec.advance(found, newest)
	return nil
}

// inspect holds the store against the marks of this process and of the data folder, and
// reports a loss to the other replicas. It returns the store's schema and epoch, and its
// last record unless it has none.
func (rec *Recovery) inspect(ctx context.Context) (found mark.Precondition, newest *mark.Mark, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	version, err := rec.s.checkSchema(ctx)
	if err != nil {
		return found, nil, err
	}
	epoch, err := rec.Epoch(ctx)
	if err != nil {
		return found, nil, err
	}
	// This is read first, so that it cannot come from a store which was restored
	// after the marks were found.
	if newest, err = rec.s.newestMark(ctx, epoch); err != nil {
		return found, nil, err
	}
	marks, err := rec.readMarks()
	if err != nil {
		return found, nil, err
	}
	err = rec.findLoss(ctx, epoch, append(marks, rec.precondition().Marks...))
	return mark.Precondition{Schema: version, Epoch: epoch}, newest, err
}

// precondition returns what the next commit requires.
func (rec *Recovery) precondition() *mark.Precondition {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.required
}

// advance takes in the result of a check that passed. The store's last record becomes a
// mark too, so that a replica also misses what other replicas and commands wrote.
func (rec *Recovery) advance(found mark.Precondition, newest *mark.Mark) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	found.Marks = slices.DeleteFunc(slices.Clone(rec.required.Marks), func(m mark.Mark) bool {
		return m.Epoch < found.Epoch
	})
	if newest != nil && *newest != rec.newest {
		found.Marks = slices.DeleteFunc(found.Marks, func(m mark.Mark) bool {
			return m == rec.newest || m == *newest
		})
		found.Marks, rec.newest = append(found.Marks, *newest), *newest
	}
	rec.required = &found
}

// committed makes r a mark, and writes it down before r's answer leaves. The marks that
// its commit required are older than r, so r stands for them too. The order of commits
// that overlap is not known, so each keeps its mark.
func (rec *Recovery) committed(r *auditchain.Record, required *mark.Precondition) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if rec.required == nil {
		return
	}
	next := *rec.required
	next.Marks = []mark.Mark{{Epoch: next.Epoch, SessionID: r.SessionID, Seq: r.Seq, Hash: r.Hash}}
	for _, m := range rec.required.Marks {
		if required == nil || !slices.Contains(required.Marks, m) {
			next.Marks = append(next.Marks, m)
		}
	}
	rec.required = &next
	if rec.file != nil {
		_ = mark.Write(rec.file, next.Marks) // SaveMarks tries again, and reports a failure
		rec.unsynced = true
	}
}

// SaveMarks brings the file of marks up to date, and syncs it. It opens the file anew,
// in case that was removed. Call it only after a check that passed.
func (rec *Recovery) SaveMarks() error {
	saved, err := rec.readMarks()
	if err != nil {
		return err
	}
	file, err := rec.openMarks(os.O_CREATE)
	if err != nil {
		return err
	}
	rec.mu.Lock()
	previous, unsynced := rec.file, rec.unsynced
	rec.file, rec.unsynced = file, false
	// Replicas that share the file would otherwise overwrite one another without end.
	behind := rec.newest != (mark.Mark{}) && !slices.Contains(saved, rec.newest)
	if unsynced || behind {
		unsynced, err = true, mark.Write(file, rec.required.Marks)
	}
	rec.mu.Unlock()
	if unsynced {
		err = errors.Join(err, file.Sync())
	}
	if previous != nil {
		err = errors.Join(err, previous.Close())
	}
	return err
}

func (rec *Recovery) close() {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if rec.file != nil {
		_ = rec.file.Close() // SaveMarks has reported any failure to write it
		rec.file = nil
	}
}
