// Package store keeps Guardian's records in PostgreSQL or SQLite.
//
// Nearly all of its SQL suits both, and is in one file for each noun. What differs is
// behind [database], and the schema is in the migrations folder.
//
// A [Store] and a [Tx] have what a decision reads and writes. Other work has a type of
// its own in a field of the Store: [Browser], [Tree], [Announcements] and [Recovery].
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/internal/store/postgres"
	"github.com/guardian/guardian/internal/store/sqlite"
	"github.com/guardian/guardian/pkg/auditchain"
)

// database is what the store needs from each kind of database.
type database interface {
	fmt.Stringer
	// Dialect names the folder of migrations.
	Dialect() string
	// Flushers says how many batches may commit at once.
	Flushers() int
	// Interruptible reports whether a statement ends as soon as its context does.
	Interruptible() bool
	// TableExists returns a query for whether the table $1 exists.
	TableExists() string
	// Localize rewrites a query that names objects as guardian.NAME.
	Localize(query string) string
	Reader() *sql.DB
	// Begin starts a transaction that holds the named locks until it ends.
	Begin(ctx context.Context, locks ...string) (*sql.Tx, error)
	// Insert durably commits records of distinct sessions, and returns the sessions
	// of those that met no conflict. It fails with [mark.ErrChanged] unless the store
	// meets the precondition, which may be nil.
	Insert(ctx context.Context, records []auditchain.Record, p *mark.Precondition) ([]string, error)
	// InsertIn adds one record in a transaction, and reports whether it met none.
	InsertIn(ctx context.Context, tx *sql.Tx, r auditchain.Record, p *mark.Precondition) (bool, error)
	// CheckFiles fails with [mark.ErrChanged] if the last commit may be in a file that is gone.
	CheckFiles() error
	// Instance returns a name that changes whenever the database may have been swapped.
	Instance(ctx context.Context) (string, error)
	// AwaitWriters returns once no record that is now uncommitted can appear.
	AwaitWriters(ctx context.Context) error
	// Scrub clears erased data from the files, as far as it can. Unless wait is
	// set, it waits for no reader, and so delays no decision.
	Scrub(ctx context.Context, wait bool) error
	Close() error
}

// A Location says where a store is.
type Location struct {
	URL string // URL names a PostgreSQL database. If it is empty, the store is a SQLite file.
	Dir string // Dir is the data folder, which holds that file and the marks.
	// Scratch marks a SQLite file that will be thrown away, so need not be durable.
	Scratch bool
}

// A Store is an open database with the current schema. It is safe for
// concurrent use, also by several processes.
type Store struct {
	conn
	Browser       Browser
	Tree          Tree
	Announcements Announcements
	Recovery      *Recovery

	at      Location
	batcher *batcher
	txSlots chan struct{} // txSlots has an element for each open Tx.
	failed  atomic.Bool   // failed is true if a record has failed since Ready last wrote.
}

// Create opens a store, making it or migrating it first if need be.
func Create(ctx context.Context, at Location) (*Store, error) {
	if at.URL == "" {
		if err := os.MkdirAll(at.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("data-dir cannot be made: %w", err)
		}
	}
	return open(ctx, at, true)
}

// Open opens a store that exists, and changes nothing.
func Open(ctx context.Context, at Location) (*Store, error) {
	if at.URL == "" {
		if _, err := os.Stat(at.file()); err != nil {
			const remedy = "give the --data-dir or --database-url that `guardian serve` uses"
			return nil, fmt.Errorf("there is no store; %s: %w", remedy, err)
		}
	}
	return open(ctx, at, false)
}

func (at Location) file() string { return filepath.Join(at.Dir, "guardian.db") }

func open(ctx context.Context, at Location, migrate bool) (*Store, error) {
	var db database
	var err error
	if at.URL != "" {
		db, err = postgres.Open(ctx, at.URL)
	} else {
		db, err = sqlite.Open(ctx, at.file(), !at.Scratch)
	}
	if err != nil {
		return nil, err
	}
	s := &Store{conn: conn{db, db.Reader()}, at: at, txSlots: make(chan struct{}, maxOpen)}
	if migrate {
		err = s.migrate(ctx)
	} else {
		_, err = s.checkSchema(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", db, err), db.Close())
	}
	s.Browser, s.Tree, s.Announcements, s.Recovery = Browser{s.conn}, Tree{s}, Announcements{s}, &Recovery{s: s}
	s.batcher = &batcher{db: db, recovery: s.Recovery}
	return s, nil
}

// String names the database without its credentials.
func (s *Store) String() string { return s.db.String() }

// Close waits for the commits under way and closes the database.
func (s *Store) Close() error {
	s.batcher.stop()
	s.Recovery.close()
	return s.db.Close()
}

// write runs fn in a transaction that holds the named locks.
func (s *Store) write(ctx context.Context, fn func(conn) error, locks ...string) error {
	tx, err := s.db.Begin(ctx, locks...)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := fn(conn{s.db, tx}); err != nil {
		return err
	}
	return tx.Commit()
}

// writeOne runs one statement in a transaction of its own.
func (s *Store) writeOne(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(tx conn) error { return tx.exec(ctx, statement, args...) })
}
