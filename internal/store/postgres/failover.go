package postgres

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// Instance names the run of the server that the pools reach, which must take writes.
func (db *DB) Instance(ctx context.Context) (started string, err error) {
	var readOnly, whole bool
	err = db.read.QueryRowContext(ctx, `
		SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text,
		       current_setting('transaction_read_only')::boolean,
		       to_regclass('guardian.records_request') IS NOT NULL AND (
		           to_regclass('guardian.session_index') IS NULL OR
		           EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgname = 'sessions_are_indexed'))`).
		Scan(&started, &readOnly, &whole)
	switch {
	case err != nil:
		return "", err
	case readOnly:
		db.generation.Add(1)
		return "", fmt.Errorf("%s is read-only; promote it, or name the primary in database-url", db)
	case !whole:
		// pg_restore makes indexes and triggers last. Until then, a missing record is no loss.
		return "", fmt.Errorf("%s lacks Guardian's tables, indexes or triggers; "+
			"finish restoring it, or run `guardian migrate`", db)
	}
	return started, nil
}

// CheckFiles returns nil: what a server has committed is not in a file that may be gone.
func (*DB) CheckFiles() error { return nil }

// followPrimary sets up connections so that all of them are replaced when one finds its
// server read-only or changed. It returns the options that their pools need for that.
func (db *DB) followPrimary(config *pgx.ConnConfig) []stdlib.OptionOpenDB {
	keepOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		if err.Code == readOnlyTransaction || err.Code == preconditionFailed {
			db.generation.Add(1)
		}
		return keepOpen(conn, err)
	}
	return []stdlib.OptionOpenDB{
		stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
			conn.PgConn().CustomData()["generation"] = db.generation.Load()
			return nil
		}),
		stdlib.OptionResetSession(func(_ context.Context, conn *pgx.Conn) error {
			if conn.PgConn().CustomData()["generation"] != db.generation.Load() {
				return driver.ErrBadConn
			}
			return nil
		}),
	}
}
