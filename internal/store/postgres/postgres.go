// Package postgres is the part of the store that is particular to PostgreSQL.
//
// Behind a pooler it keeps nothing on a connection from one transaction to the
// next, so it works in transaction mode.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	readers = 8
	writers = 8
)

// A DB is a connection to a PostgreSQL database.
type DB struct {
	// Writers have a pool of their own, so that no report can delay a decision.
	read, write  *sql.DB
	name         string
	stopEvicting func()
	// generation rises when every connection is to be replaced.
	generation atomic.Int64
}

// Open connects to the database at url.
func Open(ctx context.Context, url string) (*DB, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The cause may quote the password.
		return nil, errors.New("database-url cannot be read; write it as " +
			"postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded")
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "guardian"
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	db := &DB{name: fmt.Sprintf("postgres %s:%d/%s", config.Host, config.Port, config.Database)}
	hosts := newConnector(config, append(db.followPrimary(config), stdlib.OptionShouldPing(seemsDead)))
	db.read, db.write = pool(hosts, readers), pool(hosts, writers)
	db.stopEvicting = db.startEvicting()
	if err := db.checkEncoding(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func pool(hosts *connector, size int) *sql.DB {
	db := sql.OpenDB(hosts)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	// After a failover, this moves even a healthy connection to the new primary.
	db.SetConnMaxLifetime(30 * time.Minute)
	return db
}

// seemsDead tries a connection that has been idle. The driver would do so too,
// but would wait for a server that has vanished for as long as its caller can.
func seemsDead(ctx context.Context, idle stdlib.ShouldPingParams) bool {
	if idle.IdleDuration <= time.Second {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return idle.Conn.Ping(ctx) != nil // and closed it, so the driver's own ping fails at once
}

func (db *DB) checkEncoding(ctx context.Context) error {
	var encoding string
	if err := db.read.QueryRowContext(ctx, `SHOW server_encoding`).Scan(&encoding); err != nil {
		return fmt.Errorf("cannot reach %s; check database-url and that the server runs: %w", db, err)
	}
	if encoding != "UTF8" && encoding != "SQL_ASCII" {
		return fmt.Errorf("%s has the encoding %s, which cannot hold every agent's text; "+
			"create it with ENCODING 'UTF8'", db, encoding)
	}
	return nil
}

// String names the database without its credentials.
func (db *DB) String() string { return db.name }

// Dialect names the folder of migrations.
func (*DB) Dialect() string { return "postgres" }

// Localize returns query as it is.
func (*DB) Localize(query string) string { return query }

// Reader returns the pool for queries.
func (db *DB) Reader() *sql.DB { return db.read }

// Flushers says how many batches may commit at once. With one, a record would
// wait for two flushes of a slow disk.
func (*DB) Flushers() int { return 4 }

// Interruptible reports that a statement ends as soon as its context does.
func (*DB) Interruptible() bool { return true }

// TableExists is a query for whether the table $1 exists.
func (*DB) TableExists() string {
	return `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'guardian' AND tablename = $1)`
}

// Scrub leaves old row versions to VACUUM.
func (*DB) Scrub(context.Context, bool) error { return nil }

// Close closes the connections.
func (db *DB) Close() error {
	db.stopEvicting()
	return errors.Join(db.read.Close(), db.write.Close())
}

// AwaitWriters returns once every transaction that is now adding records has
// ended. A writer locks the table before it draws an id, so pg_locks shows it.
func (db *DB) AwaitWriters(ctx context.Context) error {
	const writing = `
		SELECT string_agg(virtualtransaction, ',') FROM pg_catalog.pg_locks
		WHERE database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
		  AND relation = 'guardian.records'::regclass AND mode = 'RowExclusiveLock'
		  AND ($1::text IS NULL OR virtualtransaction = ANY (string_to_array($1, ',')))`
	var awaited sql.NullString
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := db.read.QueryRowContext(ctx, writing, awaited).Scan(&awaited)
		if err != nil || !awaited.Valid {
			return err
		}
		time.Sleep(pause)
	}
}
