package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxOpen is how many transactions may be open at once. They can wait for one
// another, so they must leave connections for the batches.
const maxOpen = 4

// A Write is a change that is committed with a record, or not at all.
type Write interface {
	apply(context.Context, conn) error
	// row names the row that it locks. Writes are applied in the order of those names,
	// so that two records cannot deadlock.
	row() string
}

// A Tx is the transaction of one record. What is read through it stays true
// until the record is committed, provided that it is under one of its locks.
type Tx struct {
	conn
	tx    *sql.Tx
	store *Store
	// Close gives up whatever has not been committed.
	Close func()
}

// Lock starts a transaction that holds the locks of the named budgets and
// reservations. It lasts no longer than ctx. The caller closes it.
func (s *Store) Lock(ctx context.Context, names ...string) (*Tx, error) {
	if err := s.Serving(ctx); err != nil {
		return nil, err
	}
	select {
	case s.txSlots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	tx, err := s.db.Begin(ctx, names...)
	if errors.Is(err, mark.ErrChanged) {
		err = cmp.Or(s.Check(ctx), err)
	}
	if err != nil && ctx.Err() == nil && !Halted(err) {
		tx, err = s.db.Begin(ctx, names...) // a connection that died in the pool fails once
	}
	if err != nil {
		<-s.txSlots
		return nil, err
	}
	return &Tx{conn{s.db, tx}, tx, s, sync.OnceFunc(func() {
		tx.Rollback()
		<-s.txSlots
	})}, nil
}

// Append is [Store.Append] in tx, which it ends.
func (tx *Tx) Append(ctx context.Context, r auditchain.Record, writes ...Write) error {
	defer tx.Close()
	required := tx.store.Recovery.precondition()
	inserted, err := tx.db.InsertIn(ctx, tx.tx, r, required)
	if errors.Is(err, mark.ErrChanged) {
		// If the store is fit to serve, the caller decides again on what it holds now.
		tx.Close()
		return cmp.Or(tx.store.Check(ctx), ErrStale)
	}
	if err != nil {
		return tx.store.noteFailure(err)
	}
	if !inserted {
		return tx.conflict(ctx, r, false)
	}
	byRow := func(a, b Write) int { return strings.Compare(a.row(), b.row()) }
	for _, w := range slices.SortedStableFunc(slices.Values(writes), byRow) {
		if err := w.apply(ctx, tx.conn); err != nil {
			return err
		}
	}
	err = tx.tx.Commit()
	if err == nil {
		err = tx.db.CheckFiles()
	}
	if errors.Is(err, mark.ErrChanged) {
		if err := tx.store.Check(ctx); err != nil {
			return err
		}
	}
	// The connection may have broken after the commit landed. To deny then would
	// use up an approval, a budget or a key on a call that is never made.
	if err != nil && tx.store.conflict(ctx, r, true) == nil {
		err = nil
	}
	if err == nil {
		tx.store.Recovery.committed(&r, required)
	}
	return tx.store.noteFailure(err)
}
