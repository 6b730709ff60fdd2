// Package tempdb gives a check of the log a temporary SQLite database. That moves to a
// file as it grows, so the check's memory does not grow with the log.
package tempdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"

	_ "modernc.org/sqlite" // the driver
)

// A DB is a database that lasts until it is closed or its context ends. It is for one
// goroutine at a time.
type DB struct {
	ctx        context.Context
	db         *sql.DB
	tx         *sql.Tx // tx is never committed.
	statements map[string]*sql.Stmt
}

// Open makes a database with a schema. The caller closes it.
func Open(ctx context.Context, schema string) (*DB, error) {
	// SQLite removes a database with no name itself, however the process ends.
	db, err := sql.Open("sqlite", "")
	if err != nil {
		return nil, err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err == nil {
		_, err = tx.ExecContext(ctx, `PRAGMA cache_size = -65536;`+schema)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &DB{ctx, db, tx, map[string]*sql.Stmt{}}, nil
}

// Close removes the database.
func (db *DB) Close() error {
	_ = db.tx.Rollback() // nothing in it is wanted any more
	return db.db.Close()
}

func (db *DB) prepare(query string) (statement *sql.Stmt, err error) {
	if db.statements[query] == nil {
		db.statements[query], err = db.tx.PrepareContext(db.ctx, query)
	}
	return db.statements[query], err
}

// Exec runs a statement, and reports whether it changed a row.
func (db *DB) Exec(query string, args ...any) (bool, error) {
	statement, err := db.prepare(query)
	if err != nil {
		return false, err
	}
	result, err := statement.ExecContext(db.ctx, args...)
	if err != nil {
		return false, fmt.Errorf("the check needs a temporary file; set TMPDIR to a folder with room: %w", err)
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// Values yields the one column of a query's rows. An error is yielded last.
func (db *DB) Values(query string, args ...any) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		statement, err := db.prepare(query)
		var rows *sql.Rows
		if err == nil {
			rows, err = statement.QueryContext(db.ctx, args...)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var value []byte
			err := rows.Scan(&value)
			if !yield(value, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// Value returns the first of [DB.Values], or nil.
func (db *DB) Value(query string, args ...any) ([]byte, error) {
	for value, err := range db.Values(query, args...) {
		return value, err
	}
	return nil, nil
}
