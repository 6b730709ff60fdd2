// Package store keeps Guardian's records in PostgreSQL or SQLite.
//
// Nearly all of its SQL suits both. What differs is behind [database], and the
// schema is in the migrations folder.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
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
	Dialect() string
	Flushers() int
	Interruptible() bool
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
	// Kept fails with [mark.ErrChanged] if the last commit may be in a file that is gone.
	Kept() error
	// Instance returns a name that changes whenever the database may have been swapped.
	Instance(ctx context.Context) (string, error)
	// AwaitWriters returns once no record that is now uncommitted can appear.
	AwaitWriters(ctx context.Context) error
	// Scrub clears erased data from the files, as far as it can. Unless it is
	// patient, it waits for no reader, and so delays no decision.
	Scrub(ctx context.Context, patient bool) error
	Close() error
}

// A Location says where a store is.
type Location struct {
	URL string // of a PostgreSQL database; if empty, the store is a SQLite file
	Dir string // the data folder, which holds that file and the marks
	// Scratch marks a SQLite file that will be thrown away, so need not be durable.
	Scratch bool
}

// A Store is an open database with the current schema. It is safe for
// concurrent use, also by several processes.
type Store struct {
	conn
	at      Location
	batcher *batcher
	watch   *watch        // nil unless Watch was called
	open    chan struct{} // has an element for each Tx
	inDoubt atomic.Bool   // a record has failed since Ready last wrote
}

// Create opens a store, making it or migrating it first if need be.
func Create(ctx context.Context, at Location) (*Store, error) {
	if at.URL == "" {
		if err := os.MkdirAll(at.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("data-dir cannot be made: %w", err)
		}
	}
	return open(ctx, at, (*Store).migrate)
}

// Open opens a store that exists, and changes nothing.
func Open(ctx context.Context, at Location) (*Store, error) {
	if at.URL == "" {
		if _, err := os.Stat(at.file()); err != nil {
			return nil, fmt.Errorf("there is no store; give the --data-dir or --database-url that `guardian serve` uses: %w", err)
		}
	}
	return open(ctx, at, (*Store).checkSchema)
}

func (at Location) file() string { return filepath.Join(at.Dir, "guardian.db") }

func open(ctx context.Context, at Location, prepare func(*Store, context.Context) error) (*Store, error) {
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
	s := &Store{conn: conn{db, db.Reader()}, at: at, open: make(chan struct{}, maxOpen)}
	if err := prepare(s, ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", db, err), db.Close())
	}
	s.batcher = &batcher{db: db}
	return s, nil
}

// String names the database without its credentials.
func (s *Store) String() string { return s.db.String() }

// Close waits for the commits under way and closes the database.
func (s *Store) Close() error {
	s.batcher.stop()
	s.watch.close()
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

// A conn runs queries in the pool of readers or in one transaction.
type conn struct {
	db  database
	sql interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}
}

func (c conn) exec(ctx context.Context, query string, args ...any) error {
	_, err := c.sql.ExecContext(ctx, c.db.Localize(query), args...)
	return err
}

func (c conn) row(ctx context.Context, query string, args ...any) *sql.Row {
	return c.sql.QueryRowContext(ctx, c.db.Localize(query), args...)
}

// each yields what scan makes of each row of a query. An error is yielded last.
func each[T any](ctx context.Context, c conn, scan func(*sql.Rows) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		rows, err := c.sql.QueryContext(ctx, c.db.Localize(query), args...)
		if err != nil {
			yield(zero, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			if v, err := scan(rows); !yield(v, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(zero, err)
		}
	}
}
