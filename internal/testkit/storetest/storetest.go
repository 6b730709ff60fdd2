//go:build unix

// Package storetest runs a test on each kind of store.
package storetest

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
)

// Each runs test in parallel on SQLite and on Postgres, each time with a place
// that holds no store yet. The package's TestMain must call [pgtest.Cleanup].
func Each(t *testing.T, test func(t *testing.T, at store.Location)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, store.Location{Dir: t.TempDir()})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)})
	})
}

// Create returns a store that is open for as long as t lasts.
func Create(t testing.TB, at store.Location) *store.Store {
	t.Helper()
	s, err := store.Create(context.Background(), at)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// SQL connects to a store as its owner would. Names need no schema.
func SQL(t testing.TB, at store.Location) *sql.DB {
	t.Helper()
	driver, source := "sqlite", filepath.Join(at.Dir, "guardian.db")+"?_pragma=busy_timeout(5000)"
	if at.URL != "" {
		driver, source = "pgx", at.URL
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if at.URL != "" {
		db.SetMaxOpenConns(1)
		Exec(t, db, `SET search_path = guardian`)
	}
	return db
}

// Tamper is [SQL] with the triggers that protect records taken away, for a test
// that plays a dishonest owner or a restore from a backup.
func Tamper(t testing.TB, at store.Location) *sql.DB {
	t.Helper()
	db := SQL(t, at)
	if at.URL != "" {
		Exec(t, db, `ALTER TABLE records DISABLE TRIGGER USER; ALTER TABLE seals DISABLE TRIGGER USER;
			ALTER TABLE records ENABLE TRIGGER sessions_are_indexed`)
		return db
	}
	const guards = `SELECT name FROM sqlite_master WHERE type = 'trigger' AND name <> 'sessions_are_indexed'`
	for _, name := range Column(t, db, guards) {
		Exec(t, db, `DROP TRIGGER `+name)
	}
	return db
}

// Exec runs a statement that must succeed.
func Exec(t testing.TB, db *sql.DB, statement string, args ...any) {
	t.Helper()
	if _, err := db.Exec(statement, args...); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// Column returns the first column of a query's rows as text, with "" for NULL.
func Column(t testing.TB, db *sql.DB, query string, args ...any) []string {
	t.Helper()
	rows, err := db.Query(query, args...)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	var column []string
	for rows.Next() {
		var value sql.NullString
		if err := rows.Scan(&value); err != nil {
			t.Fatal(err)
		}
		column = append(column, value.String)
	}
	if err := rows.Err(); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return column
}
