// Package sqlite is the part of the store that is particular to SQLite.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// busyTimeout is how long a statement waits for a lock, in milliseconds.
const busyTimeout = "3000"

// TimeLayout is how times are stored, in UTC. Its text sorts as time does.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

const readers = 4

// A DB is a connection to a SQLite file. Several processes may share the file.
type DB struct {
	read, write *sql.DB
	path        string
	uri         string // uri is the driver's name for the file.
	source      string // source is uri with the parameters of a usual connection.
	watch       fileWatch
	// These are prepared once, which would else be a fifth of a commit's work.
	insertRecord, checkMark statement
}

// Open opens the database at path, which it creates if need be.
func Open(ctx context.Context, path string, durable bool) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil {
		return nil, err
	}
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(" + busyTimeout + ")",
	}
	durability := "&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"
	if !durable {
		durability = "&_pragma=synchronous(OFF)"
	}
	db := &DB{path: path, uri: uri.String()}
	db.insertRecord.query, db.checkMark.query = insertRecord, checkMark
	db.source = db.uri + "&mode=rw" + durability
	if err := db.dropForeignLog(); err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	if db.read, err = db.pool(db.source, readers); err != nil {
		return nil, err
	}
	if db.write, err = db.pool(db.source+"&_pragma=secure_delete(ON)&_txlock=immediate", 1); err != nil {
		return nil, errors.Join(err, db.read.Close())
	}
	db.keepIdle(true)
	if err := db.useWAL(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), db.Close())
	}
	return db, nil
}

func (db *DB) pool(source string, size int) (*sql.DB, error) {
	connector, err := sqlite.NewConnector(source)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(guardedConnector{connector, db})
	pool.SetMaxOpenConns(size)
	return pool, nil
}

// keepIdle says whether the pools keep connections that are not in use.
func (db *DB) keepIdle(keep bool) {
	idle := 0
	if keep {
		idle = readers
	}
	db.read.SetMaxIdleConns(idle)
	db.write.SetMaxIdleConns(idle)
}

// create makes an empty file that only its owner can read; SQLite gives its
// journals the same mode. It never opens a file that exists, because closing
// one drops every lock that this process holds on it.
func create(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// useWAL retries, because a change of journal mode does not wait for a lock.
func (db *DB) useWAL(ctx context.Context) error {
	for tries := 100; ; tries-- {
		_, err := db.write.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
		if errorCode(err)&0xff != sqlite3.SQLITE_BUSY || tries == 0 {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// errorCode returns the extended result code of an error of SQLite's, and else 0. Its
// low byte is the primary code.
func errorCode(err error) int {
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		return refusal.Code()
	}
	return 0
}

// String names the database.
func (db *DB) String() string { return "sqlite " + db.path }

// Dialect names the folder of migrations.
func (*DB) Dialect() string { return "sqlite" }

// Localize drops the schema from the names in query.
func (*DB) Localize(query string) string { return strings.ReplaceAll(query, "guardian.", "") }

// Reader returns the pool for queries.
func (db *DB) Reader() *sql.DB { return db.read }

// Flushers says how many batches may commit at once.
func (*DB) Flushers() int { return 1 }

// Interruptible reports that a statement can outlast its context, while it waits for the file's lock.
func (*DB) Interruptible() bool { return false }

// TableExists is a query for whether the table $1 exists.
func (*DB) TableExists() string {
	return `SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = $1)`
}

// Scrub empties the write-ahead log, unless a reader is still using it. The
// main file is seen to by secure_delete.
func (db *DB) Scrub(ctx context.Context, wait bool) error {
	if err := db.CheckFiles(); err != nil {
		return err
	}
	statements := `PRAGMA wal_checkpoint(TRUNCATE)`
	if !wait {
		statements = `PRAGMA busy_timeout = 0; ` + statements + `; PRAGMA busy_timeout = ` + busyTimeout
		ctx = context.WithoutCancel(ctx)
	}
	_, err := db.write.ExecContext(ctx, statements)
	return err
}

// Close closes the connections.
func (db *DB) Close() error {
	db.watch.reopening.Lock()
	defer db.watch.reopening.Unlock()
	err := errors.Join(db.read.Close(), db.write.Close(), db.unwatch())
	db.watch.closed = true
	return err
}

// Begin starts a transaction. It locks the whole file, and so every name.
func (db *DB) Begin(ctx context.Context, _ ...string) (*sql.Tx, error) {
	if err := db.CheckFiles(); err != nil {
		return nil, err
	}
	return db.write.BeginTx(ctx, nil)
}

// AwaitWriters returns at once: records commit in the order of their ids.
func (*DB) AwaitWriters(context.Context) error { return nil }
